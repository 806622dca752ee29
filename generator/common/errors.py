"""Errors that a user can cure. Each carries one message and is shown without a traceback."""

import errno
import sysconfig
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

KeyPath = tuple[str | int, ...]


class InputError(Exception):
    """Bad input, such as a mistake in a study or a damaged file. The message names the file, the place and the cure.

    The command line prints it without a traceback and exits with status 2. Raise it in your own parts to do the same.
    """


class DataWarning(UserWarning):
    """Something that a user should know about their files, which does not stop the work."""


class SettingError(InputError):
    """A bad setting. `path` lets the study loader point at the line that holds it."""

    def __init__(self, path: KeyPath, reason: str) -> None:
        super().__init__(f"{dotted(path)}: {reason}" if path else reason)
        self.path = path
        self.reason = reason


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """The sentence that follows 'unknown X'."""
    names = list(choices)
    close = get_close_matches(wrong.lower(), names, n=1)
    guess = f"Did you mean {close[0]!r}? " if close else ""
    return f"{guess}Choose from: {', '.join(names) or '(none)'}."


def listed(names: Iterable[str], most: int = 8) -> str:
    """Join names as a sentence would: "a, b and c". Past `most`, the rest are only counted."""
    shown = list(names)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def excerpt(text: str, width: int = 60) -> str:
    """Quote a user's text, shortened to fit in a message."""
    return repr(text if len(text) <= width else text[: width - 3] + "...")


def place_in_user_code(error: BaseException) -> str:
    """Return the last place in a traceback that is in neither compgen nor a library, as " (at FILE, line N)"."""
    ours = Path(__file__).parents[2]
    libraries = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
    skipped = [ours / "compgen", ours / "generator", *libraries]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not (frame.filename.startswith("<") or any(map(Path(frame.filename).is_relative_to, skipped))):
            return f" (at {Path(frame.filename).name}, line {frame.lineno}, in {frame.name})"
    return ""


def describe_os_error(error: OSError) -> str:
    place = f" while writing {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return (
            f"the disk is full ({error.strerror}){place}. What was saved before is intact: "
            "free some space and run the same command again"
        )
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)
