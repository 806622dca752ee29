"""The tutorial's commands, as written, on fewer epochs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, write


@pytest.mark.slow
def test_the_tutorial_runs():
    text = (ROOT / "docs/tutorial.md").read_text()
    (study,), commands, (script,) = (
        re.findall(rf"```{kind}\n(.*?)```", text, re.DOTALL) for kind in ("yaml", "sh", "python")
    )
    write("longer.yaml", study.replace("epochs: 20", "epochs: 1"))
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "".join(commands) + f"python {write('next.py', script)}"
    result = subprocess.run(["bash", "-e", "-c", script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "2 already finished, 1 to do" in result.stderr
    assert "swapping the sides" in result.stdout and "shift together" in result.stdout
