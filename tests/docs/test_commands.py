"""Every command and example of the manual, run as it is written, but on fewer rows and epochs."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import typer
from guides import COMMAND, follow
from helpers import ROOT, cli_here, run_folder, write
from mock_server import prompt_of, serving

import compgen
from compgen.cli import app
from compgen.config.load import load_study

MANUAL = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
ONE_STEP = "train: {epochs: 1, epoch_steps: 1, scored_rows: 4, watched_rows: 0}\nlimit: 4\n"
FEW_ROWS = "data: {splits: {train: [{length: [1, 20], count: 64}]}}\n"
# By page, what is replaced to make it quick. The pages that need a server or a model have tests of their own.
PAGES = {
    "README.md": {
        "make run ": "# ",
        "make test": "",
        "parameters: 20000\n": f"parameters: 20000\n{ONE_STEP}{FEW_ROWS}",
    },
    "docs/battery.md": {"extends: battery-reference\n": f"extends: battery-reference\nseeds: [0]\n{ONE_STEP}"},
    "docs/commands.md": {},
    "docs/data.md": {"extends: length-suite\n": f"extends: length-suite\n{ONE_STEP}{FEW_ROWS}"},
    "docs/models.md": {},
    "docs/own-data.md": {},
    "docs/studies.md": {},
}
WITH_OWN_TESTS = {"fair-comparison.md", "library.md", "outside-models.md", "results.md", "tutorial.md"}


def blocks(page, kind):
    return re.findall(rf"```{kind}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    """Return the arguments of each compgen command in a page's shell blocks."""
    lines = [line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith(COMMAND)]
    return [shlex.split(line.removeprefix(COMMAND), comments=True) for line in lines]


def succeed(*arguments):
    result = cli_here(*arguments)
    assert result.returncode == 0, result.stderr
    return result


def example(name):
    return str(ROOT / "docs/examples" / name)


def test_every_page_with_a_command_is_followed():
    with_code = {page.name for page in MANUAL if blocks(page, "sh") or blocks(page, "python")}
    assert with_code == {Path(page).name for page in PAGES} | WITH_OWN_TESTS


def test_the_papers_commands_have_real_options_and_name_real_studies():
    group = typer.main.get_command(app)
    for page in ROOT.glob("studies/*/README.md"):
        for name, *arguments in commands(page):
            study = group.commands[name].make_context(name, arguments).params.get("study")
            if study:
                is_file = (ROOT / study).is_file() or (ROOT / "docs/examples" / study).is_file()
                assert is_file or list((ROOT / "studies").rglob(f"{study}.yaml")), page


def test_every_fragment_of_a_study_is_valid():
    for name in ("train.csv", "test.jsonl.gz", "mine.csv"):
        write(name, "")
    for page in ("docs/data.md", "docs/models.md", "docs/own-data.md"):
        for fragment in blocks(page, "yaml"):
            data = "" if re.search("^(data|extends):", fragment, re.MULTILINE) else "extends: smoke\n"
            assert load_study(write("fragment.yaml", data + fragment)).tasks


@pytest.mark.slow
@pytest.mark.usefixtures("in_process", "no_figures")
class TestOnTinySettings:
    @pytest.mark.parametrize("page", PAGES)
    def test_a_page(self, page):
        assert len(follow(page, PAGES[page])) == len(commands(page))

    def test_the_tutorial(self):
        results = follow("docs/tutorial.md", {"epochs: 20": "epochs: 1", "--rows 150": "--rows 12"})
        assert any("2 already finished, 1 to do" in result.stderr for result in results)
        assert all(any(text in result.stdout for result in results) for text in ("shift together", "no model"))

    def test_models_from_elsewhere(self):
        from tiny_seq2seq import save_encoder_decoder

        model = save_encoder_decoder("t5", Path("tiny-t5").resolve())
        with serving() as server:
            changes = {"http://localhost:8000/v1": server.url, "google/flan-t5-small": str(model), ": 400": ": 100"}
            _, _, dry, _, tuned = follow("docs/outside-models.md", changes)
        rows = compgen.load_predictions("scored")
        assert rows["correct"][rows["input"].map(lambda text: text.count("+") == 2)].all()
        assert "4,500 requests" in dry.stdout
        assert len({prompt_of(request["body"]) for request in server.requests}) == 34
        assert "fine-tuned" in tuned.stdout
        assert not list(run_folder("results/t5", "prompted").glob("*.safetensors"))

    def test_the_curriculum_and_its_control_take_as_many_steps(self):
        succeed("run", example("stages.yaml"))
        steps = {
            history.parent.name.partition("-")[0]: pd.read_csv(history)["step"].iloc[-1]
            for history in Path("results/stages/runs").glob("*/history.csv")
        }
        assert steps["one"] + steps["two"] + steps["curriculum"] == steps["direct"]

    def test_few_shot_prompts(self):
        succeed("run", example("shots.yaml"))
        assert set(compgen.load_results("results/shots")["model"]) == {"zero-shot", "two-shot", "wrong-shots"}

    def test_the_carry_data(self):
        *_, showing, exporting = commands("studies/carry-subtasks/README.md")
        assert "cascade_depth" in succeed(*showing).stdout
        succeed(*exporting, "--set", "data.splits={train: [{count: 20}], val: [{count: 5}]}")
        assert len(pd.read_parquet("card/train.parquet")) == 20

    def test_the_published_files_match_their_checksums(self):
        shutil.copy(ROOT / "CHECKSUMS.txt", ".")
        succeed("generate", "published", "--out", ".")
        checked = subprocess.run(["sha256sum", "-c", "CHECKSUMS.txt"], capture_output=True, text=True, check=True)
        assert checked.stdout.count(": OK") == 11
