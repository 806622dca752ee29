"""The one place where a user's file becomes text: compression, encoding and line ends."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from generator.common.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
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
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a spreadsheet or a zip archive; save it as CSV, or unpack it")
    encoding = _encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        text = _decode_windows(content, error, path)
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is binary or damaged; save it as UTF-8 text")
    # Joining files leaves a mark at each seam, and DOS editors end a file with Ctrl-Z.
    return text.replace("\ufeff", "").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def lines_of(text: str) -> Iterator[str]:
    """Lines with their ends, split at LF alone and without copying the whole text."""
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end


def _encoding(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    head = content[:1024]
    if head[1::2].count(0) > len(head) / 4:
        return "utf-16-le"
    return "utf-16-be" if head[0::2].count(0) > len(head) / 4 else "utf-8"


def _decode_windows(content: bytes, error: UnicodeDecodeError, path: Path | str) -> str:
    """Accept a Windows file whose only non-ASCII bytes are spaces and arithmetic signs.

    Other bytes mean different letters in different code pages, so they are not guessed at.
    """
    signs = b"\xa0\xd7\xf7\x96"
    if error.encoding == "utf-8" and content.translate(None, signs).isascii():
        return content.decode("cp1252")
    line = content.count(b"\n", 0, error.start) + 1
    raise InputError(f"{path}, line {line}: not valid {error.encoding.upper()} text; save the file as UTF-8")
