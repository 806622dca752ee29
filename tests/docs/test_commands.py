"""The manual's commands. The tutorial and the other guides are followed in tests/integration/."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import typer
from guides import follow
from helpers import ROOT, cli_here, write

import compgen
from compgen.cli import app
from compgen.config.load import load_study

COMMAND = "python -m compgen "


def commands(page):
    """Return the arguments of each compgen command in a page's shell blocks."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    lines = [line for block in blocks for line in block.splitlines() if line.startswith(COMMAND)]
    return [shlex.split(line.removeprefix(COMMAND), comments=True) for line in lines]


def succeed(*arguments):
    result = cli_here(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_every_command_has_real_options_and_names_a_real_study():
    group = typer.main.get_command(app)
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for name, *arguments in commands(page):
            study = group.commands[name].make_context(name, arguments).params.get("study")
            if study and not study.endswith(".yaml"):
                assert list((ROOT / "studies").rglob(f"{study}.yaml")), page


def test_the_readme_trains_only_your_model():
    (study,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    assert [arm.model for arm in load_study(write("mine.yaml", study)).arms] == ["mine"]


@pytest.mark.slow
@pytest.mark.usefixtures("in_process", "no_figures")
class TestOnTinySettings:
    def test_the_readme_scores_your_predictions(self):
        exporting, scoring = (
            ["smoke" if word == "battery" else word for word in command] for command in commands("README.md")[:2]
        )
        succeed(*exporting)
        rows = pd.read_csv("battery-data/test.csv", dtype=str)
        rows.assign(prediction=rows["output"])[["input", "prediction"]].to_csv("mine.csv", index=False)
        succeed(*scoring)
        assert set(compgen.load_results("scored")["accuracy"]) == {1}

    def test_the_curriculum_and_its_control_take_as_many_steps(self):
        follow("curriculum.md")
        steps = {
            history.parent.name.partition("-")[0]: pd.read_csv(history)["step"].iloc[-1]
            for history in Path("results/stages/runs").glob("*/history.csv")
        }
        assert steps["one"] + steps["two"] + steps["curriculum"] == steps["direct"]

    def test_few_shot_prompts(self):
        follow("few-shot.md")
        assert set(compgen.load_results("results/shots")["model"]) == {"zero-shot", "two-shot", "wrong-shots"}

    def test_a_sweep(self):
        follow("sweeps.md")
        assert compgen.load_results("results/rates")["run"].nunique() == 6
        assert Path("results/rates/tables/choice.md").exists()

    def test_the_carry_data(self):
        *_, showing, exporting = commands("docs/papers/carry-subtasks.md")
        assert "cascade_depth" in succeed(*showing)
        succeed(*exporting, "--set", "data.splits={train: [{count: 20}], val: [{count: 5}]}")
        assert len(pd.read_parquet("card/train.parquet")) == 20

    def test_auditing_your_own_data(self):
        succeed("export", "smoke", "--as", "csv", "--out", "data")
        (auditing,) = [command for command in commands("docs/own-data.md") if command[0] == "audit"]
        assert "ood.csv" in succeed(*[f"data/{word}" if word.endswith(".csv") else word for word in auditing])
