"""Models that are not trained here, and what only a real process can show of them."""

import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from helpers import COMMAND, ROOT, write
from mock_server import completion, prompt_of, serving
from outside import INPUTS, TEST, study, without_report

import compgen

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_figures", "in_process")]


def test_a_batchs_results_are_scored():
    compgen.export("smoke", "batch", kind="batch", model="my-model")
    body = {"choices": [{"message": {"content": "I think it is 0."}, "finish_reason": "stop"}]}
    requests = map(json.loads, Path("batch/requests.jsonl").read_text().splitlines())
    results = [{"custom_id": each["custom_id"], "response": {"status_code": 200, "body": body}} for each in requests]
    compgen.score("smoke", write("mine.jsonl", "\n".join(map(json.dumps, results))), "scored", quiet=True)
    rows = compgen.load_predictions("scored")
    assert set(rows["split"]) == {"val", "test", "ood"}
    assert list(rows["correct"]) == list(rows["target"] == "0")


def test_the_example_of_few_shot_prompts():
    with serving() as server:
        write(
            "few-shot.yaml",
            (ROOT / "docs/examples/few-shot.yaml").read_text().replace("http://localhost:8000/v1", server.url),
        )

        def respond(body, number):
            _, left, _, right = prompt_of(body).split("\n")[-1].removesuffix(".").rsplit(" ", 3)
            return 200, completion(body, f" So = {int(left) + int(right)}\nCompute", "length")

        server.respond = respond
        server.requests.clear()
        splits = {"train": [{"digits": 2, "count": 9}], "test": [{"digits": 3, "count": 1}]}
        with without_report():
            compgen.run_study("few-shot.yaml", "muffo", overrides={"data.splits": splits}, quiet=True)
    assert list(compgen.load_predictions("muffo")["correct"]) == [True, True]
    baseline, decomposed = (prompt_of(request["body"]) for request in server.requests)
    assert baseline.count("Final result") == 4
    assert decomposed.count("Translate from decomposition to number") == 4


def test_score_and_export_import_no_torch():
    script = """
import sys, compgen
compgen.export("study.yaml", "batch", kind="batch")
assert not compgen.score("study.yaml", "test.txt", "out").unfinished
assert len(compgen.load_predictions("out")) == 3
assert "torch" not in sys.modules
"""
    write("study.yaml", json.dumps(study({"lstm": "lstm"}, diagnostics=["localism", "ladder"])))
    write("test.txt", "1\n2\n3\n")
    subprocess.run([sys.executable, "-c", script], check=True)


def test_ctrl_c_saves_the_request_under_way():
    with serving() as server:
        served = study({"llm": {"arch": "api", "url": server.url, "model": "tiny", "concurrency": 1}})
        write("study.yaml", json.dumps(served))
        usual = server.respond
        started = threading.Event()
        stopped = threading.Event()

        def respond(body, number):
            started.set()
            stopped.wait(60)
            return usual(body, number)

        server.respond = respond
        with subprocess.Popen([*COMMAND, "run", "study.yaml", "--out", "out"]) as process:
            assert started.wait(120)
            process.send_signal(signal.SIGINT)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
            stopped.set()
        assert process.returncode == 130
        assert [run.state for run in compgen.study_status("out").runs] == ["interrupted"]
        with without_report():
            compgen.run_study("study.yaml", "out", quiet=True)
        assert len(server.requests) == len(INPUTS["val"]) + len(TEST)
