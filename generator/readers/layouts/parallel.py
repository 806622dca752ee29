"""Two files that match line by line, one of inputs and one of answers."""

import re
from pathlib import Path

from generator.common import limits
from generator.common.errors import InputError
from generator.common.textfile import read_bytes, stray_returns, to_text, with_plain_line_ends
from generator.readers.source import Records, Source

_BY_SUFFIX = re.compile(r"(.+)\.(src|tgt|trg)(?:\.gz)?")
_SIDES = (
    ("src", "tgt"),
    ("src", "trg"),
    ("source", "target"),
    ("sources", "targets"),
    ("input", "output"),
    ("inputs", "outputs"),
    ("inputs", "targets"),
    ("in", "out"),
    ("questions", "answers"),
)
_TABLES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet"}


def by_suffix(path: Path) -> tuple[Path, Path] | None:
    """Return the .src and .tgt (or .trg) files that `path` means, given either one or their shared stem."""
    named = _BY_SUFFIX.fullmatch(path.name)
    if path.exists() and not named:
        return None
    stem = path.parent / named[1] if named else path
    inputs, tgt, trg = (_plain_or_gzipped(Path(f"{stem}.{side}")) for side in ("src", "tgt", "trg"))
    if named and named[2] == "trg":
        return (inputs, trg) if inputs.exists() else None
    is_trg = trg.exists() and not tgt.exists() and not (named and named[2] == "tgt")
    return (inputs, trg if is_trg else tgt) if named or inputs.exists() else None


def by_word(path: Path) -> tuple[Path, Path] | None:
    """Return two existing files whose names differ in one word, as src-dev.txt and tgt-dev.txt do."""
    if not _TABLES.isdisjoint(path.suffixes):
        return None
    parts = re.split(r"([A-Za-z]+)", path.name)
    for sides in _SIDES:
        for index, part in enumerate(parts):
            if part in sides:
                inputs, outputs = (
                    path.with_name("".join([*parts[:index], side, *parts[index + 1 :]])) for side in sides
                )
                if inputs.is_file() and outputs.is_file():
                    return inputs, outputs
    return None


def read_parallel(inputs: Path, outputs: Path, source: Source) -> Records:
    """Yield a record for each pair of lines."""
    left, right = _matching_lines((inputs, outputs), source)
    for number, (text, answer) in enumerate(zip(left, right, strict=True), 1):
        yield number, {"input": " ".join(text.split()), "output": " ".join(answer.split())}


def _matching_lines(paths: tuple[Path, Path], source: Source) -> list[list[str]]:
    """A lone carriage return among line feeds may be a space or a line's end, and the other file says which."""
    texts = [to_text(read_bytes(path, limits.DATA_FILE_BYTES), path).rstrip() for path in paths]
    strays = list(map(stray_returns, texts))
    lines = [with_plain_line_ends(text).split("\n") for text in texts]
    if not any(strays):
        if len(lines[0]) == len(lines[1]):
            return lines
        raise InputError(
            f"{paths[0]} has {len(lines[0]):,} lines but {paths[1]} has {len(lines[1]):,}; they must match line by line"
        )
    places = " and ".join(f"{path.name}, line {found[0]}" for path, found in zip(paths, strays, strict=True) if found)
    unbroken = [text.split("\n") if found else own for text, found, own in zip(texts, strays, lines, strict=True)]
    if len(unbroken[0]) == len(unbroken[1]) and strays[0] != strays[1]:
        source.remarks.append(f"carriage returns inside lines were read as spaces (first: {places})")
        return unbroken
    if len(lines[0]) == len(lines[1]) and len(unbroken[0]) != len(unbroken[1]):
        source.remarks.append(f"carriage returns inside lines were read as line ends (first: {places})")
        return lines
    raise InputError(
        f"{places}: a carriage return stands inside the line, so the two files cannot be matched safely; "
        "replace it with a space or a line break"
    )


def _plain_or_gzipped(path: Path) -> Path:
    packed = Path(f"{path}.gz")
    return packed if packed.exists() and not path.exists() else path
