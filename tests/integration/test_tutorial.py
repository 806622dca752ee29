"""The README's and the tutorial's commands, as written, on fewer epochs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, write

pytestmark = pytest.mark.slow


def blocks(page, kind):
    return re.findall(rf"```{kind}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell(script):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(["bash", "-e", "-c", script], env=environment, capture_output=True, text=True, input="")
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def test_the_tutorial_runs():
    (study,), commands, (script,), (paper,) = (
        blocks("docs/tutorial.md", kind) for kind in ("yaml", "sh", "python", "latex")
    )
    write("longer.yaml", study.replace("epochs: 20", "epochs: 1"))
    result = shell("".join(commands) + f"python {write('next.py', script)}")
    assert "2 already finished, 1 to do" in result.stderr
    assert all(text in result.stdout for text in ("shift together", "no model"))
    if shutil.which("pdflatex"):
        assert "Overfull" not in shell(f"pdflatex -halt-on-error {write('paper.tex', paper)}").stdout


def test_the_readme_runs():
    making, _, asking = blocks("README.md", "sh")  # tests/docs/ runs the second
    (inline,) = re.findall(r"`(python -m compgen generate .*?)`", (ROOT / "README.md").read_text())
    assert making.startswith("make run")
    assert "compgen run quick" in (ROOT / "Makefile").read_text()
    shutil.copy(ROOT / "CHECKSUMS.txt", ".")
    script = asking.replace("run mine.yaml", "run mine.yaml --set train.epochs=1 --set 'seeds=[0]'")
    assert shell(f"{script}\n{inline}").stdout.count(": OK") == 11
    assert Path("results/mine/report.html").exists()
