"""Atomic writes, versioned JSON records and lists of checksums."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from generator.common import limits
from generator.common.errors import InputError, excerpt
from generator.common.textfile import read_bytes, read_text

FORMAT_VERSION = 2
PARTIAL_SUFFIX = ".partial"
_RETRY_SECONDS = (0.01, 0.05, 0.2, 0.5)


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all; a failure leaves the old one in place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def _replace(new: Path, old: Path) -> None:
    """Windows refuses to replace a file while another process, such as `status`, is reading it."""
    for pause in _RETRY_SECONDS:
        try:
            return os.replace(new, old)
        except PermissionError:
            time.sleep(pause)
    os.replace(new, old)


def write_file(path: Path, content: str | bytes) -> None:
    with atomic_file(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def remove_partial_files(folder: Path) -> None:
    """Clear what a killed writer left. Call it only while holding the folder's lock."""
    for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
        path.unlink(missing_ok=True)


def write_record(path: Path, record: dict[str, Any]) -> None:
    versioned = {"format_version": FORMAT_VERSION, **record}
    write_file(path, json.dumps(versioned, indent=2, ensure_ascii=False) + "\n")


def read_record(path: Path, *required: str) -> dict[str, Any]:
    """Read what `write_record` wrote, checking its version and that it has the `required` keys."""
    try:
        record = json.loads(read_text(path, limits.RECORD_FILE_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}); restore it from a copy") from None
    check_version(record.get("format_version") if isinstance(record, dict) else None, path)
    if missing := [key for key in required if key not in record]:
        raise InputError(f"{path} is damaged: it has no {missing[0]!r}; restore it from a copy")
    return record


class NewerFormatError(InputError):
    """A file from a later release. It is not damaged, and must be left alone."""


def check_version(version: object, path: Path) -> None:
    if not isinstance(version, int):
        raise InputError(f"{path} has no format version, so compgen did not write it")
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"{path} has format version {version}, and this compgen reads up to {FORMAT_VERSION}; upgrade compgen"
        )


# SHA-256 lists: written as `sha256sum` writes them, read as any common tool does.


CHECKSUMS = "CHECKSUMS.txt"
_HASH = r"(?P<hash>[0-9a-f]{64})"
_GNU = re.compile(rf"(?P<escaped>\\)?{_HASH}\s+\*?(?P<name>.+)", re.IGNORECASE)
_BSD = re.compile(rf"(?P<escaped>\\)?SHA2?-?256 ?\((?P<name>.+)\) ?= ?{_HASH}", re.IGNORECASE)


@dataclass(frozen=True)
class FileCheck:
    name: str
    fault: str | None  # None when the file matches

    def __str__(self) -> str:
        return f"{self.name}: {self.fault or 'OK'}"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_checksums(folder: Path, hashes: Mapping[str, str]) -> None:
    write_file(folder / CHECKSUMS, "".join(f"{digest}  {name}\n" for name, digest in hashes.items()))


def read_checksums(path: Path) -> dict[str, str]:
    """File name to lower-case hash."""
    hashes: dict[str, str] = {}
    for number, raw in enumerate(read_text(path, limits.RECORD_FILE_BYTES).split("\n"), 1):
        line = raw.strip()
        if not line or line.startswith("#"):
            continue
        match = _GNU.fullmatch(line) or _BSD.fullmatch(line)
        if not match:
            raise InputError(
                f"{path}, line {number}: {excerpt(line)} is not a SHA-256 entry; "
                "expected 64 hexadecimal digits, two spaces and a file name"
            )
        name = match["name"]
        digest = match["hash"].lower()
        if match["escaped"]:
            name = re.sub(r"\\(.)", lambda escape: {"n": "\n", "r": "\r"}.get(escape[1], escape[1]), name)
        if hashes.setdefault(name, digest) != digest:
            raise InputError(f"{path}, line {number}: {name} is listed again with another hash; keep one")
    if not hashes:
        raise InputError(f"{path} lists no files, so it would verify nothing")
    return hashes


def verify(checksums: Path | str = CHECKSUMS, root: Path | str | None = None) -> list[FileCheck]:
    """Check files against a list of SHA-256 hashes.

    Args:
        checksums: the list, or a folder that has a CHECKSUMS.txt.
        root: the folder at which the listed names start. By default it is the list's own or, if no listed file
            is there, the current folder, as for `sha256sum -c`.

    Returns:
        For each listed file, its `name` and its `fault`, which is None if the file matches.
    """
    path = Path(checksums)
    path = path / CHECKSUMS if path.is_dir() else path
    hashes = read_checksums(path)
    if root is None:
        root = next((place for place in (path.parent, Path()) if _holds_any(place, hashes)), path.parent)
    elif not Path(root).is_dir():
        raise InputError(f"--root {root} is not a folder")
    return [FileCheck(name, find_fault(Path(root), name, digest)) for name, digest in hashes.items()]


def locate(root: Path, name: str) -> Path:
    """Where a listed file is, allowing for the backslashes of a list made on Windows."""
    return root / name if (root / name).exists() else root / name.replace("\\", "/")


def find_fault(root: Path, name: str, expected: str) -> str | None:
    path = locate(root, name)
    if not path.is_file():
        return f"MISSING ({_why_missing(root, path, name)})"
    return None if sha256_of(path) == expected else f"CHANGED ({_why_changed(path, expected)})"


def _holds_any(root: Path, names: Iterable[str]) -> bool:
    return any(locate(root, name).exists() for name in names)


def _why_missing(root: Path, path: Path, name: str) -> str:
    if path.with_name(path.name + ".gz").exists():
        return "there is a .gz of that name; unpack it"
    if locate(root.resolve().parent, name).exists():
        return f"it is one folder up; use --root {root.resolve().parent}"
    if name.startswith("datasets_v2/"):
        return "`python -m compgen generate published --out DIR` rebuilds it"
    return f"not under {root.resolve()}; it was moved or deleted, or --root is wrong"


def _why_changed(path: Path, expected: str) -> str:
    try:
        content = read_bytes(path, limits.DATA_FILE_BYTES)
    except InputError:
        return "its content differs"
    if not content:
        return "it is empty; a copy was probably interrupted"
    if content.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run `git lfs pull`"
    undoings = {
        "it was compressed": lambda: content,
        "its line ends were changed to CRLF, probably by git or an editor": lambda: content.replace(b"\r\n", b"\n"),
        "its line ends were changed to LF": lambda: content.replace(b"\n", b"\r\n"),
        "an editor added a byte-order mark": lambda: content.removeprefix(b"\xef\xbb\xbf"),
        "an editor added a final newline": lambda: content.removesuffix(b"\n"),
        "its final newline was removed": lambda: content + b"\n",
        "it was saved as UTF-16": lambda: content.decode("utf-16", "replace").replace("\r\n", "\n").encode(),
    }
    for cause, undo in undoings.items():
        if hashlib.sha256(undo()).hexdigest() == expected:
            return cause
    return "its content differs: it was edited, cut short or made with other settings"


def share_file(source: Path, destination: Path) -> None:
    """Give a file a second name, which takes no space and outlives the first."""
    destination.unlink(missing_ok=True)
    try:
        os.link(source, destination)
    except OSError:  # the file system has no hard links
        with source.open("rb") as original, atomic_file(destination) as copy:
            shutil.copyfileobj(original, copy)
