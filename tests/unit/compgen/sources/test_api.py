"""`arch: api` against a mock server."""

import json
import threading
from pathlib import Path

import pytest
from helpers import read_jsonl, run_folder, write
from mock_server import completion, prompt_of, serving, true_answer
from outside import INPUTS, TEST, study, value, without_report

import compgen

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_process")]

KEY = "sk-made-up-for-this-test"
SAMPLING = {"name": "sample", "top_k": None}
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
    ending, limit = ("=", None) if endpoint == "chat" else (" =", 256)
    assert run(served(server, endpoint=endpoint), seeds=[0, 1, 2]) == []
    rows = compgen.load_predictions("out")
    assert list(rows["prediction"]) == list(map(value, HELD_OUT))
    assert prompts(server) == sorted(text + ending for text in HELD_OUT)
    assert {
        (each["path"], each["body"]["temperature"], each["body"].get("max_tokens")) for each in server.requests
    } == {(path, 0, limit)}


def test_few_shot_prompts_hold_solved_training_rows_in_the_format(server):
    server.respond = lambda body, number: (200, completion(body, true_answer(body)[::-1] + "\n(1 + 2)=", "length"))
    assert (
        run(
            served(server, format="reversed-answer", endpoint="completions", decoder={"shots": 2}, splits=["val"]),
            seeds=[0, 1],
        )
        == []
    )
    solved = {f"{text} = {value(text)[::-1]}" for text in INPUTS["train"]}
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
        replies = [
            completion(body, None),
            completion(body, ""),
            completion(body, "<think>-7"),
            completion(body, "1200", "length"),
        ]
        return 200, [*replies, completion(body, "\n20\n")][number - 1]

    server.respond = respond
    assert run(served(server, concurrency=1)) == []
    record = json.loads((run_folder("out", "llm") / "run.json").read_text())
    assert record["unanswered"] == {"val": {"unreadable": 2}, "test": {"cut off": 2}}
    assert list(compgen.load_predictions("out")["correct"]) == [False] * 4 + [True]


FAILURES = [
    {"choices": [], "error": {"code": 502}},
    {"choices": None},
    {"choices": [{"message": {"content": ""}, "finish_reason": "error"}]},
    {"choices": [{"message": {"content": "1"}, "finish_reason": "abort"}]},
    {"choices": [{"message": {"content": None}, "finish_reason": None}]},
]


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_with_status_200_is_retried_and_never_saved(server, failure):
    usual = server.respond
    server.respond = lambda body, number: (200, failure) if number <= 2 else usual(body, number)
    assert len(run(served(server, retries=0, concurrency=1))) == 1
    assert not Path("out/replies").exists()
    assert run(served(server, retries=1, concurrency=1)) == []
    assert compgen.load_predictions("out")["correct"].all()


def test_a_stored_failure_is_asked_again(server):
    run(served(server))
    saved = read_jsonl("out/replies/tiny.jsonl")
    saved[0]["choices"] = []
    write("out/replies/tiny.jsonl", "".join(json.dumps(line) + "\n" for line in saved))
    assert run(served(server)) == []
    assert len(server.requests) == len(HELD_OUT) + 1


def test_replies_to_requests_with_the_earlier_token_limit_are_reused_unless_cut_off(server):
    usual = server.respond
    server.respond = lambda body, number: (200, completion(body, "", "length")) if number == 1 else usual(body, number)
    run(served(server, decoder={"max_tokens": 256}))
    assert run(served(server)) == []
    assert len(server.requests) == len(HELD_OUT) + 1
    assert compgen.load_predictions("out")["correct"].all()


def test_replies_of_two_models_are_never_mixed(server):
    usual = server.respond
    run(served(server, splits=["test"]))
    server.respond = lambda body, number: usual(body | {"model": "tiny-v2"}, number)
    for changes in ({}, {"decoder": {"shots": 1}}):
        (failure,) = run(served(server, **changes))
        assert "tiny and tiny-v2" in failure
    assert "tiny-v2" not in Path("out/replies/tiny.jsonl").read_text()
    with without_report():
        assert compgen.run_study(served(server), "another", quiet=True).unfinished == {}


@pytest.mark.parametrize(
    ("settings", "seeds"),
    [
        ({"decoder": SAMPLING, "request": {"seed": None}}, 3),
        ({"request": {"temperature": None}}, 3),
        ({"decoder": SAMPLING, "request": {"seed": 7}}, 1),
        ({"decoder": SAMPLING, "request": {"temperature": 0}}, 1),
    ],
)
def test_each_seed_is_a_sample_of_its_own(server, settings, seeds):
    run(served(server, **settings), seeds=[0, 1, 2])
    assert len(compgen.load_predictions("out")) == len(server.requests) == seeds * len(HELD_OUT)


def test_the_commonest_answer_of_several_samples_is_scored(server):
    def respond(body, number):
        text = "It is 5." if number % 3 == 1 else f"Try {number}: {true_answer(body)}"
        return 200, completion(body, text) | {"usage": {"prompt_tokens": 7, "completion_tokens": 2}}

    server.respond = respond
    run(served(server, decoder=SAMPLING | {"votes": 3}, concurrency=1))
    rows = compgen.load_predictions("out")
    assert rows["correct"].all()
    assert list(rows["completion_tokens"]) == [6] * len(HELD_OUT)
    assert len({request["body"]["seed"] for request in server.requests}) == 3 * len(HELD_OUT)


def test_a_template_surrounds_the_problem_and_examples_are_turns(server):
    server.respond = lambda body, number: (200, completion(body, "0"))
    run(served(server, template="Find {problem}. Use \\boxed{}.", decoder={"shots": 1}, concurrency=1))
    question, answer, last = server.requests[0]["body"]["messages"]
    assert [question["role"], answer["role"], last["role"]] == ["user", "assistant", "user"]
    assert (question["content"], answer["content"]) in [
        (f"Find {it}. Use \\boxed{{}}.", value(it)) for it in INPUTS["train"]
    ]
    assert last["content"] == "Find (3 * 3). Use \\boxed{}."


def test_the_report_marks_cut_off_rows_and_says_how_answers_were_found(server, no_figures):
    def respond(body, number):
        texts = {3: ("Let me see: 1", "length"), 4: ("No idea.", "stop")}
        text, reason = texts.get(number, (f"Working.\n\\boxed{{{true_answer(body)}}} in 3 steps", "stop"))
        return 200, completion(body, text, reason) | {"usage": {"prompt_tokens": 7, "completion_tokens": 2}}

    server.respond = respond
    report = compgen.run_study(served(server, concurrency=1), "out", quiet=True)
    assert "a boxed answer in 3 of its replies; no answer could be read in 1, such as 'No idea.'" in report.text
    assert "it read 35 tokens and wrote 10" in report.text
    assert list(report.tables["main_results"]["cut_off"]) == [1]
    for path in Path("out/tables").glob("*.tex"):
        typeset = "".join(line for line in path.read_text().splitlines() if not line.startswith("%"))
        assert "1 cut off at the token limit" in typeset, path


def test_the_methods_give_the_decoding_settings_that_llama_cpp_chose(server, no_figures):
    server.respond = lambda body, number: (200, completion(body, "0") | {"timings": {}})
    report = compgen.run_study(served(server), "out", quiet=True)
    assert "the server's own (top_k 40, top_p 0.95, min_p 0.05, repeat_penalty 1.0)" in report.text


def test_a_limit_asks_only_its_sample(server):
    assert [each.requests for each in compgen.plan_study(served(server), "out", limit=1).runs] == [2]
    run(served(server), limit=1)
    assert len(server.requests) == 2
    run(served(server))
    assert len(server.requests) == len(compgen.load_predictions("out")) == len(HELD_OUT)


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
    assert bodies[0].keys() == {"model", "messages", "temperature", "top_p", "seed", "max_completion_tokens"}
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
        ({"decoder": {"name": "sample", "top_k": 5}}, "top_k: null"),
        ({"decoder": {"name": "beam", "width": 2}}, "decoder: greedy"),
        ({"template": "What is it?"}, "write {problem} once"),
        ({"system": "Be brief.", "endpoint": "completions"}, "only chat has a system message"),
        ({"decoder": SAMPLING | {"votes": 3}, "request": {"seed": 1}}, "the same sample"),
        ({"splits": ["tset"]}, "Did you mean 'test'"),
    ],
)
def test_bad_settings_are_refused_before_any_request(settings, message):
    model = {"arch": "api", "url": "http://localhost/v1", "model": "tiny", **settings}
    with pytest.raises(compgen.InputError, match=message) as refusal:
        compgen.run_study(study({"llm": model}), "out", device="cpu", quiet=True)
    assert "secret" not in str(refusal.value)
