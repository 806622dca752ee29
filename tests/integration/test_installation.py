"""The package as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from helpers import ROOT

pytestmark = pytest.mark.slow


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_smoke_runs_from_any_folder(route, tmp_path):
    source = tmp_path / "source"
    call("git", "clone", ROOT, source)
    if route == "wheel":
        call(sys.executable, "-m", "build", "--outdir", "dist", source)
    requirement = next(Path("dist").glob("*.whl")) if route == "wheel" else f"git+{source.as_uri()}"
    call(sys.executable, "-m", "venv", "environment")
    python = tmp_path / "environment/bin/python"
    call(python, "-m", "pip", "install", "--no-deps", requirement)
    shutil.rmtree(source)
    # Borrow the dependencies, but not the editable compgen: .pth files there are not followed.
    packages = call(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip()
    Path(packages, "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    os.mkdir("elsewhere")
    assert packages in call(python, "-c", "import compgen; print(compgen.__file__)", cwd="elsewhere")
    assert "Report: results/smoke/report.html" in call(python, "-m", "compgen", "run", "smoke", cwd="elsewhere")
    assert "partial-competence" in call(python.with_name("cgen"), "list", cwd="elsewhere")
    assert Path(packages, "compgen/bundled/battery/results/battery-reference.profile.csv").is_file()
