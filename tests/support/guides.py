"""Follow a how-to page as a reader would."""

import re
import shlex

from helpers import ROOT, cli_here, write


def follow(page, replacements=None):
    """Save each block that the text names, run the others, and return the commands' results."""
    text = (ROOT / "docs/how-to" / page).read_text()
    for old, new in (replacements or {}).items():
        text = text.replace(old, new)
    results = []
    for name, language, code in re.findall(r"(?:`(\S+)`:\n\n)?```(\w+)\n(.*?)```", text, re.DOTALL):
        if name:
            write(name, code)
        elif language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                results.append(cli_here(*shlex.split(line.removeprefix("python -m compgen"))))
                assert results[-1].returncode == 0, results[-1].stderr
    return results
