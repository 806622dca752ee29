"""What `export` writes for other tools comes back through `score`."""

import json
from pathlib import Path

import jinja2
import pytest
import yaml
from helpers import read_jsonl
from mock_server import completion, true_answer
from outside import INPUTS, TEST, scored, study, value

import compgen


def test_tsv_has_no_header():
    compgen.export(study(), "out", kind="tsv")
    assert Path("out/test.tsv").read_text() == "".join(f"{text}\t{value(text)}\n" for text in TEST)
    assert [check.fault for check in compgen.verify("out/CHECKSUMS.txt")] == [None] * 3


@pytest.mark.parametrize(
    ("form", "source", "target"), [("plain", "( 4 0 * 3 0 )", "1 2 0 0"), ("postfix", "4 0 ▁ 3 0 *", "1 2 0 0")]
)
def test_parallel_files_have_a_token_for_each_character(form, source, target):
    compgen.export(study(format=form), "out", kind="parallel")
    assert Path("out/test.src").read_text().splitlines()[1] == source
    assert Path("out/test.tgt").read_text().splitlines()[1] == target


@pytest.mark.parametrize("form", ["plain", "reverse", "calculon-decomposition"])
def test_the_true_targets_come_back_right(form):
    sums = study(inputs={"train": ["1+2"], "val": ["3+4"], "test": ["25+75", "8+9"]}, format=form)
    compgen.export(sums, "out", kind="parallel")
    assert list(scored("hypotheses.txt", Path("out/test.tgt").read_bytes(), sums)["prediction"]) == ["100", "17"]


def test_a_format_of_several_lines_is_refused_and_nothing_is_written():
    with pytest.raises(compgen.InputError, match=r"split train, row 1.*line break"):
        compgen.export(study(inputs={"train": ["1+2"], "val": ["3+4"]}, format="detailed"), "out", kind="tsv")
    assert list(Path("out").iterdir()) == []


def test_there_is_an_lm_eval_task_for_each_held_out_split():
    compgen.export(study(decoder={"shots": 2}), "out", kind="lm-eval")
    tasks = {path.stem: yaml.safe_load(path.read_text()) for path in Path("out").glob("*.yaml")}
    assert tasks.keys() == {"val", "test"}
    task = tasks["val"]
    documents = read_jsonl(task["dataset_kwargs"]["data_files"][task["test_split"]])
    assert [(each[task["doc_to_text"]], each[task["doc_to_target"]]) for each in documents] == [
        (f"{text} =", value(text)) for text in INPUTS["val"]
    ]
    assert task["target_delimiter"] == " "
    assert task["num_fewshot"] == 2
    compgen.export(study(), "no-shots", kind="lm-eval")
    assert "num_fewshot" not in Path("no-shots/test.yaml").read_text()


def test_an_lm_eval_task_keeps_the_decoders_settings():
    def exported(out, **decoder):
        compgen.export(
            study({"llm": {"arch": "api", "url": "http://x/v1", "model": "m", "decoder": decoder}}),
            out,
            kind="lm-eval",
        )
        task = yaml.safe_load(Path(out, "test.yaml").read_text())
        return task, jinja2.Template(task["description"]).render(read_jsonl(f"{out}/test.jsonl")[0])

    task, opening = exported(
        "a", name="sample", temperature=0.5, top_k=None, votes=3, max_tokens=500, preamble="{{ x }}\n"
    )
    assert opening == "{{ x }}\n"
    assert task["repeats"] == 3
    assert task["generation_kwargs"].items() >= {"max_gen_toks": 500, "do_sample": True, "temperature": 0.5}.items()
    task, opening = exported("b", name="beam", width=3, shots=1, wrong_shots=True)
    shown, answer = opening.strip().split(" = ")
    assert shown in INPUTS["train"]
    assert answer != value(shown)
    assert (task["num_fewshot"], task["generation_kwargs"]["num_beams"]) == (0, 3)


def test_a_batch_comes_back_in_any_order():
    assert compgen.export(study(), "out", kind="batch", model="tiny") == []
    requests = read_jsonl("out/requests.jsonl")
    assert {(each["method"], each["url"], each["body"]["model"]) for each in requests} == {
        ("POST", "/v1/chat/completions", "tiny")
    }
    results = [
        {"custom_id": each["custom_id"], "response": {"body": completion(each["body"], true_answer(each["body"]))}}
        for each in reversed(requests)
    ]
    rows = scored("results.jsonl", "\n".join(map(json.dumps, results)))
    assert list(rows["prediction"]) == [value(text) for text in (*INPUTS["val"], *TEST)]
    with pytest.raises(compgen.InputError, match="none of the study's problems"):
        scored("results.jsonl", "\n".join(map(json.dumps, results)), study(inputs={"test": ["1+1", "1+2", "1+3"]}))


def test_a_batch_holds_the_requests_of_the_studys_served_model():
    served = {"arch": "api", "url": "http://localhost/v1", "model": "big", "decoder": {"shots": 3}, "splits": ["test"]}
    awaited = {"arch": "predictions", "files": ["not-yet-made.jsonl"]}
    compgen.export(study({"llm": served, "batch": awaited}), "out", kind="batch")
    bodies = [each["body"] for each in read_jsonl("out/requests.jsonl")]
    assert [(body["model"], len(body["messages"])) for body in bodies] == [("big", 2 * 3 + 1)] * len(TEST)
