import json
import subprocess
import sys
from pathlib import Path
from unittest.mock import ANY

import pytest
from helpers import assert_refused, cli, cli_here, read_jsonl, run_folder, write


@pytest.mark.parametrize(
    ("changes", "fragments"),
    [
        (["train.epohcs=1"], ["epohcs", "Did you mean 'epochs'"]),
        (["data.splits.ood.0.depth=9"], ["data.splits.ood.0", "impossible bucket"]),
        (["data.splits.train.0.count=999"], ["data.splits.train.0", "only 257 distinct rows"]),
        (["models.lstm.source_width=13"], ["split ood, row 1", "19 tokens", "source_width is 13"]),
        (["decoder.max_tokens=3"], ["too long", "decoder.max_tokens is 3"]),
        (["data.splits.val=null"], ["needs a split named 'val'"]),
    ],
)
def test_bad_studies_stop_before_training_and_leave_nothing(changes, fragments):
    result = cli_here("run", "smoke", "--out", "out", "--device", "cpu", *(f"--set={change}" for change in changes))
    assert_refused(result, *fragments)
    assert not Path("out").exists()


def test_a_changed_data_file_stops_the_run(smoke_copy):
    path = smoke_copy / "data/test.jsonl"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert_refused(
        cli_here("run", "smoke", "--out", smoke_copy, "--device", "cpu", "--set", "seeds=[5]"), "test.jsonl", "CRLF"
    )
    result = cli_here("verify", smoke_copy / "data/CHECKSUMS.txt")
    assert result.returncode == 1
    assert "test.jsonl: CHANGED" in result.stdout
    assert "4 of 5" in result.stdout


def test_commands_without_a_model_never_import_torch(smoke_copy):
    commands = [
        ["--help"],
        ["list"],
        ["init", "mine"],
        ["generate", "smoke", "--out", "data"],
        ["verify", "data/CHECKSUMS.txt"],
        ["audit", "data/train.jsonl"],
        ["show", "1+1"],
        ["export", "smoke", "--as", "csv", "--out", "csv"],
        ["status", str(smoke_copy)],
        ["report", str(smoke_copy)],
    ]
    script = (
        "import sys\nfrom compgen.cli import app\n"
        f"for command in {commands!r}:\n    assert not app(command, standalone_mode=False), command\n"
        "assert 'torch' not in sys.modules"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_show_even_beside_a_users_generator_py():
    write("generator.py", "raise SystemExit(9)")
    assert cli("show", "-3+4", "-", stdin="2 × 3\r\n\r\n").stdout == "-3+4=1\n2 * 3=6\n"
    facts = json.loads(cli_here("show", "(1+2)*(3-10)", "--json").stdout)
    assert (facts["result"], facts["ops"], facts["depth"], facts["intermediate_max"]) == (-21, 3, 2, 21)
    assert_refused(cli_here("show", "2^3"), "unknown character '^'")


def test_audit_exits_1_on_a_fault():
    write("a.txt", "1+1=2\n1+2=4\n")
    result = cli_here("audit", "a.txt", "--json")
    assert result.returncode == 1
    assert json.loads(result.stdout)["files"][0]["wrong_answers"] == 1


def test_eval_and_predict_agree_with_the_run(smoke):
    folder = run_folder(smoke.folder, "transformer")
    stored = [row for row in read_jsonl(folder / "predictions.jsonl") if row["split"] == "test"]
    result = cli_here("eval", folder, smoke.folder / "data/test.jsonl", "--out", "rows.jsonl")
    assert result.stdout.splitlines()[2].split()[1:5] == [
        "all",
        "all",
        "32",
        str(sum(row["correct"] for row in stored)),
    ]
    assert [{**row, "split": "test", "confidence": ANY} for row in read_jsonl("rows.jsonl")] == stored
    result = cli("predict", folder, stored[0]["input"], stored[0]["input"][1:-1].replace(" ", ""))
    assert result.stdout.splitlines() == [stored[0]["prediction"]] * 2
