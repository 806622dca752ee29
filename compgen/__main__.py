import sys
from pathlib import Path

# `python -m` searches the current folder first, where a user's generator.py would hide our package.
if sys.path and Path(sys.path[0]) == Path.cwd() != Path(__file__).parent.parent:
    sys.path.append(sys.path.pop(0))

from compgen.cli import main

main()
