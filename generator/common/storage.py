"""Atomic writes, and the versioned JSON records that describe stored work."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from generator.common import limits
from generator.common.errors import InputError
from generator.common.textfile import read_text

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
