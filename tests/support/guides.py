"""Follow a page of the manual as a reader would."""

import re
import shlex
import subprocess
import sys

from helpers import ROOT, cli_here, write

COMMAND = "python -m compgen "


def follow(page, replacements=None):
    """Save each block that the text names, run the others, and return the results of the compgen commands."""
    text = (ROOT / page).read_text(encoding="utf-8")
    for old, new in (replacements or {}).items():
        assert old in text
        text = text.replace(old, new)
    results = []
    names = {}
    for name, language, code in re.findall(r"(?:`(\S+)`:\n\n)?```(\w*)\n(.*?)```", text, re.DOTALL):
        if name:
            write(name, code)
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            results += filter(None, map(run_line, code.splitlines()))
    return results


def run_line(line):
    if not line.startswith(COMMAND):
        subprocess.run(re.sub("^python", shlex.quote(sys.executable), line), shell=True, check=True)
        return None
    result = cli_here(*shlex.split(line.removeprefix(COMMAND), comments=True))
    assert result.returncode == 0, result.stderr
    return result
