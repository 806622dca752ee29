"""One example a line: `a+b=c`, SCAN, and PCFG's parallel files."""

import re
from pathlib import Path

from generator.arithmetic import plain_signs, try_parse
from generator.common import limits
from generator.common.errors import InputError, excerpt
from generator.common.textfile import read_text
from generator.readers.source import Records, Source, numbered_lines, opening_lines

_SCAN = re.compile(r"\s*IN:(?P<input>.*?)\sOUT:(?P<output>(?:(?!\sOUT:).)*)", re.IGNORECASE)
_EQUATION = re.compile(r"(?P<input>[^=＝]*[^=＝\s])\s*+[=＝](?P<output>[^=＝]*)")
_PARALLEL = re.compile(r"(.+)\.(?:src|tgt)(?:\.gz)?")


def try_scan(text: str, source: Source) -> Records | None:
    return _try_pattern(text, _SCAN, "IN: jump OUT: I_JUMP", source)


def try_equations(text: str, source: Source) -> Records | None:
    return _try_pattern(text, _EQUATION, "2+3=5", source)


def parallel_files(path: Path) -> tuple[Path, Path] | None:
    """The .src and .tgt files that `path` means, given either one or their shared stem."""
    named = _PARALLEL.fullmatch(path.name)
    if path.exists() and not named:
        return None
    stem = path.parent / named[1] if named else path
    inputs, outputs = (_plain_or_gzipped(Path(f"{stem}.{side}")) for side in ("src", "tgt"))
    return (inputs, outputs) if named or inputs.exists() else None


def read_parallel(inputs: Path, outputs: Path, source: Source) -> Records:
    left, right = (read_text(path, limits.DATA_FILE_BYTES).rstrip().split("\n") for path in (inputs, outputs))
    if len(left) != len(right):
        raise InputError(
            f"{inputs} has {len(left):,} lines but {outputs} has {len(right):,}; they must match line by line"
        )
    for number, (text, answer) in enumerate(zip(left, right, strict=True), 1):
        yield number, {"input": " ".join(text.split()), "output": " ".join(answer.split())}


def _plain_or_gzipped(path: Path) -> Path:
    packed = Path(f"{path}.gz")
    return packed if packed.exists() and not path.exists() else path


def _try_pattern(text: str, pattern: re.Pattern[str], example: str, source: Source) -> Records | None:
    opening = [line for _, line in opening_lines(text) if not line.lstrip().startswith("#")]
    matches = sum(bool(pattern.fullmatch(line[: limits.TEXT_CHARACTERS])) for line in opening)
    return _pattern_records(text, pattern, example, source) if matches and 2 * matches >= len(opening) else None


def _pattern_records(text: str, pattern: re.Pattern[str], example: str, source: Source) -> Records:
    started = False
    for number, line in numbered_lines(text):
        if line.lstrip().startswith("#"):
            source.note("comment lines passed over", number, line)
        elif match := pattern.fullmatch(_only_cell(line)):
            started = True
            record = match.groupdict()
            yield (
                number,
                {key: " ".join(text.split()) for key, text in record.items()} if pattern is _SCAN else record,
            )
        elif started or _is_broken_example(line):
            raise source.error(number, f"{excerpt(line)} is not of the form {example!r}; mend or remove it")
        else:
            source.note("title lines passed over", number, line)


def _only_cell(line: str) -> str:
    """A spreadsheet saves a column of lines with quotes around each, and separators after."""
    cell = line.rstrip(",;\t ")
    if cell.count('"') == 2 and cell[0] == cell[-1] == '"':
        return cell[1:-1]
    return cell if cell[-1:].isdigit() else line


def _is_broken_example(line: str) -> bool:
    is_rule = not line.strip("=- ")
    return not is_rule and bool(re.search("=|IN:|OUT:", plain_signs(line)) or try_parse(line))
