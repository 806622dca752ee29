"""`arch: api` against a mock server."""

import json
import threading
from pathlib import Path

import pytest
from helpers import run_folder
from mock_server import completion, prompt_of, serving, true_answer
from outside import INPUTS, TEST, study, value, without_report

import compgen

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_process")]

KEY = "sk-made-up-for-this-test"
HELD_OUT = [*INPUTS["val"], *TEST]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serving() as running:
        yield running


def served(server, **settings):
    return study({"llm": {"arch": "api", "url": server.url, "model": "tiny", **settings}})


def run(of, **overrides):
    """Why each unfinished run failed."""
    with without_report():
        return list(compgen.run_study(of, "out", overrides=overrides, quiet=True).unfinished.values())


def prompts(server):
    return sorted(prompt_of(request["body"]) for request in server.requests)


def stored_text():
    return "".join(path.read_text() for path in Path("out").rglob("*") if path.is_file())


@pytest.mark.parametrize(("endpoint", "path"), [("chat", "/v1/chat/completions"), ("completions", "/v1/completions")])
def test_each_held_out_row_is_asked_once_whatever_the_seeds(server, endpoint, path):
    assert run(served(server, endpoint=endpoint), seeds=[0, 1, 2]) == []
    rows = compgen.load_predictions("out")
    assert list(rows["prediction"]) == list(map(value, HELD_OUT))
    assert prompts(server) == sorted(f"{text}=" for text in HELD_OUT)
    assert {(each["path"], each["body"]["temperature"], each["body"]["max_tokens"]) for each in server.requests} == {
        (path, 0, 256)
    }


def test_few_shot_prompts_hold_solved_training_rows_in_the_format(server):
    server.respond = lambda body, number: (200, completion(body, true_answer(body)[::-1] + "\n(1 + 2)=", "length"))
    assert run(served(server, format="reversed-answer", decoder={"shots": 2}, splits=["val"]), seeds=[0, 1]) == []
    solved = {f"{text}={value(text)[::-1]}" for text in INPUTS["train"]}
    assert [len(set(prompt.split("\n")[:-1]) & solved) for prompt in prompts(server)] == [2] * 4
    assert compgen.load_predictions("out").query("input == '(3 * 3)'")["correct"].tolist() == [True, True]


def test_requests_overlap_up_to_the_concurrency(server):
    together = threading.Barrier(3, timeout=20)

    def respond(body, number):
        together.wait()
        return 200, completion(body, "0")

    server.respond = respond
    assert run(served(server, concurrency=3, retries=0, splits=["test"])) == []


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_asked_again(server, status):
    usual = server.respond
    server.respond = lambda body, number: (status, {"error": "busy"}) if number <= 2 else usual(body, number)
    assert run(served(server)) == []
    assert compgen.load_predictions("out")["correct"].all()


@pytest.mark.parametrize(
    ("fault", "message"),
    [(429, "answered 429"), (503, "answered 503"), ("slow", "in 0.5 s"), ("page", "no completion")],
)
def test_a_lasting_fault_fails_the_run_and_resuming_pays_only_for_the_rest(server, fault, message):
    usual = server.respond
    over = threading.Event()

    def respond(body, number):
        if number <= 3:
            return usual(body, number)
        if fault == "slow":
            over.wait(20)
        return (fault, {"error": "no"}) if isinstance(fault, int) else (200, "<html>")

    server.respond = respond
    (failure,) = run(served(server, concurrency=1, retries=0, timeout=0.5 if fault == "slow" else 20))
    over.set()
    assert message in failure
    assert len(server.requests) == 4
    assert [each.state for each in compgen.study_status("out").runs] == ["failed"]
    server.respond = usual
    assert run(served(server)) == []
    assert len(server.requests) == len(HELD_OUT) + 1
    assert [each.state for each in compgen.study_status("out").runs] == ["finished"]


def test_other_scoring_pays_nothing_and_a_torn_line_costs_one_request(server):
    run(served(server))
    run(served(server, extract="last-number"), train={"lr": 0.5})
    assert len(server.requests) == len(HELD_OUT)
    saved = Path("out/replies/tiny.jsonl")
    saved.write_bytes(saved.read_bytes()[:-20])
    for rule in ("first-number", r"-?\d+"):
        run(served(server, extract=rule))
    assert len(server.requests) == len(HELD_OUT) + 1


def test_empty_and_cut_off_replies_are_wrong_and_counted_apart(server):
    def respond(body, number):
        replies = [completion(body, None), completion(body, ""), {"choices": []}, completion(body, "1200", "length")]
        return 200, [*replies, completion(body, "\n20\n")][number - 1]

    server.respond = respond
    assert run(served(server, concurrency=1)) == []
    record = json.loads((run_folder("out", "llm") / "run.json").read_text())
    assert record["unanswered"] == {"val": {"unreadable": 2}, "test": {"missing": 1, "cut off": 1}}
    assert list(compgen.load_predictions("out")["correct"]) == [False] * 4 + [True]


def test_the_key_goes_to_the_url_and_is_written_nowhere(server):
    def respond(body, number):
        return (200, completion(body, KEY)) if number == 1 else (401, {"error": {"message": f"{KEY} is wrong"}})

    server.respond = respond
    (failure,) = run(served(server, concurrency=1, key_variable="OPENAI_API_KEY"))
    assert "OPENAI_API_KEY" in failure
    assert server.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"
    assert KEY not in failure + stored_text()


@pytest.mark.parametrize(
    ("settings", "key"), [({}, None), ({"key_variable": None}, None), ({"key_variable": "MY_KEY"}, "Bearer mine")]
)
def test_another_host_gets_nothing_of_the_openai_variables(settings, key, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "mine")
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "made-up")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: made-up\nAuthorization: Bearer made-up")
    assert run(served(server, **settings)) == []
    assert {request["headers"]["Authorization"] for request in server.requests} == {key}
    assert not any("made-up" in str(request["headers"]) for request in server.requests)


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("https://API.openai.com:443/v1/", "OPENAI_API_KEY"),
        ("http://api.openai.com/v1", None),
        ("https://api.openai.com:8443/v1", None),
        ("https://api.openai.com.example.org/v1", None),
        ("https://example.org/api.openai.com/v1", None),
    ],
)
def test_only_openais_own_host_over_https_gets_the_key_unasked(url, variable):
    assert compgen.MODELS.parse({"arch": "api", "url": url, "model": "m"}).variable_with_key == variable


def test_neither_a_redirect_nor_the_environment_sends_a_request_elsewhere(server, monkeypatch):
    with serving() as other:
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, other.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        server.respond = lambda body, number: (307, {}, ("Location", f"{other.url}/chat/completions"))
        (failure,) = run(served(server))
    assert "redirects are not followed" in failure
    assert other.requests == []


def test_a_dry_run_counts_the_requests_and_sends_none(server):
    assert [each.requests for each in compgen.plan_study(served(server), "out", device="cpu").runs] == [5]
    assert server.requests == []


def test_sampling_has_a_seed_and_request_changes_our_fields(server):
    sampling = {"name": "sample", "temperature": 0.5, "top_k": None}
    request = {"max_tokens": None, "max_completion_tokens": 9}
    run(served(server, decoder=sampling, request=request, system="Be brief.", splits=["val"]), seeds=[0, 1])
    bodies = [each["body"] for each in server.requests]
    assert len({body["seed"] for body in bodies}) == 4
    assert bodies[0].keys() == {"model", "messages", "temperature", "seed", "max_completion_tokens"}
    assert bodies[0]["messages"][0] == {"role": "system", "content": "Be brief."}


def test_a_diagnostic_may_ask_further_questions_but_has_no_weights(server, no_figures):
    @compgen.DIAGNOSTICS.register("plus-one")
    class PlusOne(compgen.Diagnostic):
        needs_weights = False

        def annotate(self, predictor, split, problems, rows):
            asked = predictor.score([compgen.solve(f"{problem.input} + 1") for problem in problems])
            for row, other in zip(rows, asked, strict=True):
                row["plus_one"] = other["prediction"]

    @compgen.DIAGNOSTICS.register("norm")
    class Norm(compgen.Diagnostic):
        def annotate(self, predictor, split, problems, rows):
            for row in rows:
                row["norm"] = sum(weight.norm().item() for weight in predictor.model.parameters())

        def measure(self, split, rows, measures, data):
            measures.amount((split, "norm", ""), rows[0]["norm"], 1)

    report = compgen.run_study({**served(server), "diagnostics": ["plus-one", "norm"]}, "out", quiet=True)
    assert list(compgen.load_predictions("out")["plus_one"]) == [value(f"{text} + 1") for text in HELD_OUT]
    assert "the diagnostic 'norm' needs the model itself" in report.text
    assert f"the served model tiny was asked at {server.url}/chat/completions" in report.html.read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "localhost:8000"}, "such as http://"),
        ({"url": "http://me:secret@localhost/v1"}, "no password"),
        ({"url": "http://localhost/v1/chat/completions"}, "end the address before"),
        ({"key_variable": "sk-secret"}, "never the key itself"),
        ({"key_variable": "gsk_secret0123456789abcdefghij"}, "never the key itself"),
        ({"request": {"api_key": "secret"}}, "stored with the results"),
        ({"request": {"stream": True}}, "decides 'stream' itself"),
        ({"decoder": "sample"}, "top_k: null"),
        ({"decoder": {"name": "beam", "width": 2}}, "decoder: greedy"),
        ({"splits": ["tset"]}, "Did you mean 'test'"),
    ],
)
def test_bad_settings_are_refused_before_any_request(settings, message):
    model = {"arch": "api", "url": "http://localhost/v1", "model": "tiny", **settings}
    with pytest.raises(compgen.InputError, match=message) as refusal:
        compgen.run_study(study({"llm": model}), "out", device="cpu", quiet=True)
    assert "secret" not in str(refusal.value)
