"""Parts from outside the package, using the manual's own example."""

import subprocess
import sys
from pathlib import Path

import pytest
from helpers import assert_refused, cli, manual_example, read_jsonl, run_folder, write

import compgen
from generator.common.errors import InputError

PLUGIN, STUDY = manual_example("my_parts", "sorting")


@pytest.mark.slow
def test_the_example_learns_and_its_run_loads_no_code_unasked():
    assert len((PLUGIN + STUDY).splitlines()) < 65
    write("project/my_parts.py", PLUGIN + "\nopen('loaded', 'w').close()\n")
    result = cli("run", write("project/sorting.yaml", STUDY), "--out", "out", "--device", "cpu")
    assert result.returncode == 0, result.stderr
    test = compgen.load_results("out").query("split == 'test'")
    assert test.query("slice == 'all'")["accuracy"].item() > 0.8
    assert "distinct" in set(test["slice"])
    run = run_folder("out", "gru")
    row = next(row for row in read_jsonl(run / "predictions.jsonl") if row["correct"])
    assert row["output"] == row["target"][::-1]
    Path("loaded").unlink()
    assert_refused(cli("predict", run, row["input"]), "unknown architecture 'gru'", "--plugin")
    assert cli("status", "out").returncode == cli("report", "out").returncode == 0
    assert not Path("loaded").exists()
    assert cli("predict", run, row["input"], "--plugin", "project/my_parts.py").stdout == row["target"] + "\n"
    assert "the logits of" not in result.stdout
    scored = cli("eval", run, "out/data/test.jsonl", "--plugin", "project/my_parts.py")
    assert "distinct" in scored.stdout
    assert "answer_digits" not in scored.stdout
    assert "would spell" not in scored.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("right", "wrong", "reason"),
    [
        ("last[None]", "(last + last.mean(0))[None]", "on other rows"),
        ("self.embedding(prefix)", "self.embedding(prefix.flip(1))", "later tokens"),
    ],
)
def test_a_model_that_breaks_the_rules_is_not_trained(right, wrong, reason):
    write("my_parts.py", PLUGIN.replace(right, wrong))
    result = cli("run", write("sorting.yaml", STUDY), "--set", "train.epochs=1", "--device", "cpu", "--jobs", "1")
    assert result.returncode == 1
    assert "it is not trained" in result.stderr
    assert reason in result.stderr


@pytest.mark.slow
def test_parts_defined_in_a_script_need_no_plugin_file_or_main_guard():
    write("sorting.yaml", STUDY)
    call = "print(len(compgen.run_study('sorting.yaml', overrides={'plugins': [], 'train.epochs': 1}).unfinished))"
    result = subprocess.run([sys.executable, write("script.py", f"{PLUGIN}\n{call}")], capture_output=True, text=True)
    assert result.stdout == "0\n", result.stderr


def test_an_edited_plugin_is_a_different_run_and_a_lossy_format_is_refused():
    def names(plugin):
        write("my_parts.py", plugin)
        return [run.run for run in compgen.plan_study(write("sorting.yaml", STUDY), device="cpu").runs]

    assert names(PLUGIN) == names(PLUGIN) != names(PLUGIN + "# edited\n")
    with pytest.raises(InputError, match="even the true target would be scored wrong"):
        names(PLUGIN.replace("return output[::-1]", "return output"))
    with pytest.raises(InputError, match="'gru' is already registered"):
        names(PLUGIN.replace("class GRU(", "class Other("))
