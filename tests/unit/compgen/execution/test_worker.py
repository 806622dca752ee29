"""A worker process and its pipes."""

import subprocess
import sys

import pytest
from helpers import write

PLUGIN = """
import os
print("stdin is the null device:", os.path.samestat(os.fstat(0), os.stat(os.devnull)))
"""


@pytest.mark.slow
def test_no_read_is_pending_on_stdin_while_libraries_load(tmp_path):
    """On Windows, loading a BLAS library inspects stdin, and would wait for such a read for ever."""
    write(tmp_path / "plugin.py", PLUGIN)
    command = [sys.executable, "-m", "compgen.execution.worker", str(tmp_path / "plugin.py")]
    worker = subprocess.run(command, input="", capture_output=True, text=True, timeout=120, check=True)
    assert "stdin is the null device: True" in worker.stderr
    assert worker.stdout == ""
