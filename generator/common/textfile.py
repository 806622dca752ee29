"""The one place where a user's file becomes text: compression, encoding and line ends."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path

from generator.common.errors import InputError

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK = 1 << 24


def require_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file")
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path")


def read_bytes(path: Path, limit: int) -> bytes:
    """The file's content, decompressed if it is gzip, whatever its name."""
    require_file(path)
    too_big = InputError(f"{path} holds more than the limit of {limit >> 20:,} MiB; split it or shorten it")
    if path.stat().st_size > limit:
        raise too_big
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == _GZIP_MAGIC else raw
        chunks = []
        size = 0
        try:
            while chunk := file.read(_CHUNK):
                size += len(chunk)
                if size > limit:
                    raise too_big
                chunks.append(chunk)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is a damaged gzip file ({error}); copy it again") from None
    return b"".join(chunks)


def read_text(path: Path, limit: int) -> str:
    return decode(read_bytes(path, limit), path)


def decode(content: bytes, path: Path | str) -> str:
    """Text with LF line ends and no byte-order mark."""
    return with_plain_line_ends(to_text(content, path))


def to_text(content: bytes, path: Path | str) -> str:
    """Return the text of a file in UTF-8, UTF-16 or UTF-32, with its line ends as they are."""
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a spreadsheet or a zip archive; save it as CSV, or unpack it")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not valid UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is binary or damaged; save it as UTF-8 text")
    # Joining files leaves a mark at each seam, and DOS editors end a file with Ctrl-Z.
    return text.replace("\ufeff", "").removesuffix("\x1a")


def with_plain_line_ends(text: str) -> str:
    """Return the text with each CRLF or lone CR as LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def stray_returns(text: str) -> list[int]:
    """Return the numbers of the lines that have a carriage return inside them, in a text whose lines end in LF."""
    if "\r" not in text or "\n" not in text.rstrip():
        return []
    return [number for number, line in enumerate(lines_of(text), 1) if "\r" in line.rstrip("\r\n")]


def lines_of(text: str) -> Iterator[str]:
    """Lines with their ends, split at LF alone and without copying the whole text."""
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end
