"""Files with a problem on each line, on alternating lines, or across two parallel files."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from generator.arithmetic import plain_signs, read_number, try_parse
from generator.common import limits
from generator.common.errors import InputError, excerpt
from generator.common.textfile import read_bytes, stray_returns, to_text, with_plain_line_ends
from generator.formats.base import read_numeral
from generator.readers.source import Records, Source, most, numbered_lines, opening_lines, sample

Matcher = Callable[[str], dict[str, str] | None]

_SCAN = re.compile(r"\s*IN:(?P<input>.*?)\sOUT:(?P<output>(?:(?!\sOUT:).)*)", re.IGNORECASE)
_EQUATION = re.compile(r"(?P<input>[^=＝]*[^=＝\s])\s*+[=＝](?P<output>[^=＝]*)")
_CALCULON = re.compile(r"(?P<input>Compute [\w ]+\.) (?!.*Compute).*= (?P<output>-?[0-9]+)\s*")
_BARE_SUM = re.compile(r"(?=.*[0-9)] *[-+*/])[-+*/()0-9. ]+")
_LABEL = re.compile(r"(?:Q|A|Question|Answer):\s*")
_WHOLE_OR_DECIMAL = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")


def try_scan(text: str, source: Source) -> Records | None:
    """Read lines such as `IN: jump OUT: I_JUMP`, if that is what the text holds."""
    return _try_lines(text, _match_scan, "IN: jump OUT: I_JUMP", source)


def try_equations(text: str, source: Source) -> Records | None:
    """Read lines such as `2+3=5`, if that is what the text holds."""
    return _try_lines(text, _match_equation, "2+3=5", source)


def try_alternating(text: str, source: Source) -> Records | None:
    """Read a question line and then an answer line, if most of the text goes so."""
    return read_alternating(text, source) if _alternates(text) else None


def read_alternating(text: str, source: Source) -> Records:
    """Yield a record for every two lines. Where questions can be told from answers, a missing line is an error."""
    lines = list(_uncommented(text, source))
    is_checked = _alternates(text)
    if is_checked and not _is_question(lines[0][1]) and _is_question(lines[1][1]) and read_number(lines[0][1]) is None:
        source.note("title lines passed over", *lines.pop(0))
    cure = "each question needs one line, and its answer the next"
    for (number, question), (following, answer) in zip(lines[::2], lines[1::2], strict=False):
        if is_checked and _WHOLE_OR_DECIMAL.fullmatch(question):
            raise source.error(number, f"{excerpt(question)} stands where a question should; {cure}")
        if is_checked and _is_question(answer):
            raise source.error(following, f"{excerpt(answer)} stands where an answer should; {cure}")
        source.note("pairs of lines read as a question and its answer", number, question)
        yield number, {"input": _unlabelled(question), "output": _unlabelled(answer)}
    if len(lines) % 2:
        raise source.error(lines[-1][0], f"{excerpt(lines[-1][1])} has no answer; {cure}")


def try_scratchpads(text: str, source: Source) -> Records | None:
    """Read the blocks that our scratchpad formats write, if that is what the text holds."""
    opening = [line.strip() for _, line in opening_lines(text)[:3]]
    return _scratchpad_records(text, source) if opening[::2] == ["Input:", "Target:"] else None


def _scratchpad_records(text: str, source: Source) -> Records:
    blocks: list[tuple[int, list[str]]] = []
    for number, line in numbered_lines(text):
        if line.strip() == "Input:":
            blocks.append((number, []))
        blocks[-1][1].append(line.strip())
    for number, lines in blocks:
        is_whole = len(lines) > 4 and lines.count("Target:") == 1 and lines[-2].endswith((".", "</scratch>"))
        answer = read_numeral(lines[-1].replace(" ", "")) if is_whole and lines[2] == "Target:" else None
        if answer is None:
            raise source.error(number, "this scratchpad does not end in its answer; mend or remove it")
        source.note("scratchpads read as a question and its answer, without the steps", number, lines[1])
        yield number, {"input": lines[1], "output": answer}


def _alternates(text: str) -> bool:
    lines = (line.strip() for _, line in numbered_lines(text) if not line.lstrip().startswith("#"))
    pairs = sample(pairwise(lines), "\n".join)
    kinds = [(_is_question(first), _is_question(second)) for first, second in pairs]
    return (True, False) in kinds and most(first != second for first, second in kinds)


def _is_question(line: str) -> bool:
    if line.startswith(("A:", "Answer:")):
        return False
    text = plain_signs(line[: limits.TEXT_CHARACTERS])
    is_marked = text.endswith(("?", ".", "=")) or text.startswith(("Q:", "Question:"))
    return (is_marked or bool(_BARE_SUM.fullmatch(text))) and read_number(text) is None


def _unlabelled(line: str) -> str:
    label = _LABEL.match(line)
    return line[label.end() :] if label else line


def _uncommented(text: str, source: Source) -> Iterator[tuple[int, str]]:
    for number, line in numbered_lines(text):
        if line.lstrip().startswith("#"):
            source.note("comment lines passed over", number, line)
        else:
            yield number, _only_cell(line).strip()


def _match_scan(line: str) -> dict[str, str] | None:
    match = _SCAN.fullmatch(line)
    return match and {key: " ".join(text.split()) for key, text in match.groupdict().items()}


def _match_equation(line: str) -> dict[str, str] | None:
    if match := _EQUATION.fullmatch(line) or _CALCULON.fullmatch(line):
        return match.groupdict()
    # Steps of equal value are the format `reductions`. Any others are two lines that have run together.
    *stages, answer = line.split("=")
    values = {expression.value if (expression := try_parse(stage)) else None for stage in stages}
    return {"input": stages[0], "output": answer} if len(values) == 1 and None not in values else None


def _try_lines(text: str, match: Matcher, example: str, source: Source) -> Records | None:
    opening = [line for _, line in opening_lines(text) if not line.lstrip().startswith("#")]
    matches = sum(bool(match(_only_cell(line[: limits.TEXT_CHARACTERS]))) for line in opening)
    return _line_records(text, match, example, source) if matches and 2 * matches >= len(opening) else None


def _line_records(text: str, match: Matcher, example: str, source: Source) -> Records:
    started = False
    for number, line in numbered_lines(text):
        if line.lstrip().startswith("#"):
            source.note("comment lines passed over", number, line)
        elif record := match(_only_cell(line)):
            started = True
            if match is _match_equation and line.count("=") > 1:
                source.note("lines read as a question and its answer, without the steps", number, line)
            yield number, record
        elif started or _is_broken_example(line):
            raise source.error(number, f"{excerpt(line)} is not of the form {example!r}; mend or remove it")
        else:
            source.note("title lines passed over", number, line)


def _only_cell(line: str) -> str:
    """A spreadsheet saves a column of lines with quotes around each, and separators after."""
    cell = line.rstrip(",;\t ")
    if cell.count('"') == 2 and cell[0] == cell[-1] == '"':
        return cell[1:-1]
    return cell if cell[-1:].isdigit() or cell.endswith("$") else line


def _is_broken_example(line: str) -> bool:
    is_rule = not line.strip("=- ")
    return not is_rule and bool(re.search("=|IN:|OUT:", plain_signs(line)) or try_parse(line))


# Two files that match line by line, one of inputs and one of answers.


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
