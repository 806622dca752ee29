"""Read a file of predictions, whatever its layout, and find the rows that it answers."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, field_validator

from compgen.evaluation.replies import CUT_OFF, FAILED, UNREADABLE, Reply, reply_in
from generator.arithmetic import plain_signs
from generator.common import limits
from generator.common.errors import InputError, excerpt
from generator.common.settings import Settings
from generator.common.textfile import read_text
from generator.formats import Format
from generator.problem import Problem
from generator.readers import Table, read_table
from generator.readers.answers import unwrap
from generator.readers.columns import column_name, lookup
from generator.readers.rows import input_text
from generator.readers.source import opening_lines
from generator.readers.tables import only_column
from generator.splits import SplitSet

Place = tuple[str, int]  # a split, and a row counted from 0
_ROW_ID = re.compile(r"(?P<split>.+)-(?P<row>[0-9]{1,9})(?:_[0-9a-f]{8})?")
_LOOSE_SPACE = re.compile(r"(?<!\w) | (?!\w)")


def row_id(split: str, row: int, problem: Problem) -> str:
    """Return the id that exports give a row. It ends in a hash of the input, so it fits no other data."""
    return f"{split}-{row}_{hashlib.sha256(problem.input.encode()).hexdigest()[:8]}"


def without_loose_spaces(text: str) -> str:
    """Keep only the spaces that part two numbers or words."""
    return _LOOSE_SPACE.sub("", " ".join(text.split()))


class RowIndex:
    """The rows of some splits. `problems` holds them by split, and `places` lists where each input stands."""

    def __init__(self, splits: SplitSet, names: Sequence[str], form: Format) -> None:
        self.format = form
        self.problems = {name: list(splits.problems(name)) for name in names}
        self.places: dict[str, list[Place]] = defaultdict(list)
        for name, problems in self.problems.items():
            for row, problem in enumerate(problems):
                self.places[problem.input].append((name, row))

    def find_input(self, text: str) -> str | None:
        """Return the input that a text means: itself, or the one that has this prompt or differs only in spelling."""
        if text in self.places:
            return text
        if found := self._by_loose_spelling.get(_loosely(text)):
            return found
        with suppress(InputError):  # the study may have respelled a question when it read its data
            return self._by_loose_spelling.get(_loosely(input_text(text)))
        return None

    def find_id(self, text: str) -> list[Place]:
        """Return the rows that have this id, whether the data's own or an exported one. `test-0` will do too."""
        match = _ROW_ID.fullmatch(text)
        if text in self._by_own_id or not match:
            return self._by_own_id.get(text, [])
        split = match["split"]
        row = int(match["row"])
        problems = self.problems.get(split, [])
        if row < len(problems) and text in (f"{split}-{row}", row_id(split, row, problems[row])):
            return [(split, row)]
        return []

    def input_at(self, place: Place) -> str:
        """Return a row's input."""
        return self.problems[place[0]][place[1]].input

    @cached_property
    def _by_loose_spelling(self) -> dict[str, str | None]:
        """None where a spelling could mean two inputs."""
        inputs: dict[str, str | None] = {}
        for problems in self.problems.values():
            for problem in problems:
                for spelling in map(_loosely, {problem.input, self.format.prompt(problem)}):
                    if inputs.setdefault(spelling, problem.input) != problem.input:
                        inputs[spelling] = None
        return inputs

    @cached_property
    def _by_own_id(self) -> dict[str, list[Place]]:
        places: dict[str, list[Place]] = {}
        for name, problems in self.problems.items():
            for row, problem in enumerate(problems):
                own = problem.fields.get("id", problem.facts.get("id"))
                if own is not None:
                    places.setdefault(str(own), []).append((name, row))
        return places


def _loosely(text: str) -> str:
    return without_loose_spaces(plain_signs(unwrap(text.strip()))).removesuffix("=")


# Read one file of predictions, in any of its layouts, into entries that say which row they answer.


PREDICTION = "prediction"
# Never `output` or `answer`: data files keep the true answer there.
PREDICTION_NAMES = (PREDICTION, "predictions", "pred", "predicted", "hypothesis", "model_output", "response")
SPACE_TOKEN = "▁"  # a space, where every character is a token
_ID_NAMES = ("custom_id", "id")
_SAMPLED_ROWS = 200
_SPACED_CHARACTERS = re.compile(r"(\S( \S)*)?")
_WHOLE_FLOAT = re.compile(r"-?[0-9]+\.0")
_NAME_THE_PREDICTION = "name it with `columns: {prediction: NAME}`, or --prediction-column"
_NAME_THE_INPUT = "name it with `columns: {input: NAME}`, or --input-column"

Record = dict[str, Any]


class PredictionColumns(Settings):
    """Each is a name, a position counted from 1 or a dotted path. None finds the column."""

    input: str | int | list[str | int] | None = Field(
        default=None, description="a name, a position from 1 or a dotted path; null looks for the usual names"
    )
    prediction: str | int | None = Field(
        default=None, description="the column of the model's output, given in the same way"
    )

    @field_validator("input", mode="after")
    @classmethod
    def _split_at_commas(cls, chosen: Any) -> Any:
        """The command line gives several as `--input-column body,question`."""
        if isinstance(chosen, list):
            return [part for item in chosen for part in str(item).split(",")] or None
        return chosen


class Entry(NamedTuple):
    """One prediction, at its `number` in the file. Plain lines have neither an input nor an id."""

    number: int
    reply: Reply
    input: str = ""
    id: str = ""
    split: str = ""


@dataclass
class PredictionFile:
    """`kind` says what the entries are, for the methods paragraph, and `unit` what their numbers count."""

    path: Path
    entries: list[Entry]
    kind: str
    unit: str = "line"
    is_keyed: bool = True
    notes: list[str] = field(default_factory=list)

    def place(self, entry: Entry) -> str:
        """Return where an entry stands, for a message."""
        return f"{self.path}, {self.unit} {entry.number}"


@dataclass
class PredictionReader:
    """Reads the files of one run.

    Attributes:
        index: the study's rows, by which the column of inputs is recognised.
        columns: the columns that the user named.
        extract: the model's setting of that name.
        has_character_tokens: whether an export of the study puts spaces between characters.
    """

    index: RowIndex
    columns: PredictionColumns
    extract: str | None
    has_character_tokens: bool

    def read(self, path: Path) -> PredictionFile:
        """Return a file's entries. Its content decides the layout."""
        table = read_table(path, (*self._names, "resps", "custom_id"), self.index.find_input)
        if table:
            return self._from_table(table)
        text = read_text(path, limits.DATA_FILE_BYTES)
        if not text.strip():
            raise InputError(f"{path} is empty; check that the predictions were written")
        opening = [line for _, line in opening_lines(text)]
        header = column_name(opening[0].strip(' "#,;'))
        if header in self._names:
            return self._from_lines(path, only_column(text.lstrip(), path)[1:], header)
        lines = text.removesuffix("\n").split("\n")
        # Order is never trusted where the lines hold inputs.
        keyed = [sides for sides in map(_sides, opening) if len(sides) > 1 and self.index.find_input(sides["column_1"])]
        if 2 * len(keyed) >= len(opening):
            return self._from_table(Table(path, list(enumerate(map(_sides, lines), 1)), "line", []))
        if self.columns != PredictionColumns():
            raise InputError(f"{path} starts with {excerpt(text)}, which lacks the chosen columns")
        return self._from_lines(path, lines)

    @property
    def _names(self) -> tuple[str, ...]:
        """The names by which a header is known."""
        chosen = self.columns.prediction
        if chosen is None:
            return PREDICTION_NAMES
        return () if str(chosen).isdecimal() else (column_name(str(chosen)),)

    def _from_lines(self, path: Path, lines: list[str], column: str = "") -> PredictionFile:
        lines = [line.strip() for line in lines]
        if self.has_character_tokens and all(map(_SPACED_CHARACTERS.fullmatch, lines)):
            lines = [line.replace(" ", "").replace(SPACE_TOKEN, " ") for line in lines]
        is_answer = self._holds_answers(column)
        entries = [Entry(number, Reply(line, is_answer=is_answer)) for number, line in enumerate(lines, 1)]
        return PredictionFile(path, entries, "plain lines", is_keyed=False)

    def _from_table(self, table: Table) -> PredictionFile:
        table.rows[:] = [row for row in table.rows if any(value not in (None, "") for value in row[1].values())]
        if not table.rows:
            raise InputError(f"{table.path} holds no rows; check that the predictions were written")
        file = PredictionFile(table.path, [], "a table", table.unit, notes=table.notes)
        first = table.rows[0][1]
        if self.columns.prediction is None and {"doc", "resps"} <= first.keys():
            file.kind = "lm-eval's raw outputs" if self.extract else "lm-eval's filtered answers"
            file.entries = list(self._lm_eval_entries(table))
        elif self.columns.prediction is None and "custom_id" in first and {"response", "error"} & first.keys():
            file.kind = "a batch's results"
            file.entries = [Entry(at, self._batch_reply(row), id=str(row.get("custom_id"))) for at, row in table.rows]
        elif "custom_id" in first and "body" in first:
            raise InputError(f"{table.path} holds a batch's requests; give the file of its results")
        else:
            self._add_table_entries(file, table, self._prediction_column(table))
        return file

    def _prediction_column(self, table: Table) -> str | int:
        if self.columns.prediction is not None:
            return self.columns.prediction
        names = list(dict.fromkeys(name for _, row in table.rows[:_SAMPLED_ROWS] for name in row))
        has_header = names[0] != "column_1"
        if not has_header and len(names) == 2:
            return names[1]
        found = [name for name in PREDICTION_NAMES if name in names]
        if PREDICTION in found or len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{table.path}: {found[0]!r} or {found[1]!r} could be the prediction; {_NAME_THE_PREDICTION}"
            )
        seen = f"among {excerpt(', '.join(names), 100)}" if has_header else "as the file has no header"
        raise InputError(f"{table.path}: found no column {PREDICTION!r}, {seen}; {_NAME_THE_PREDICTION}")

    def _add_table_entries(self, file: PredictionFile, table: Table, column: str | int) -> None:
        texts = [_cell(table, number, row, column) for number, row in table.rows]
        # A model may have answered nothing, but a path or a position that finds nothing is a mistake.
        if not (any(texts) or column_name(str(column)) in table.rows[0][1]):
            raise InputError(f"{table.path} has nothing in a column {column!r}; {_NAME_THE_PREDICTION}")
        # pandas and spreadsheets write a column of integers so, once it has a gap.
        answers = (problem.answer for problems in self.index.problems.values() for problem in problems)
        if all(map(_WHOLE_FLOAT.fullmatch, filter(None, texts))) and not any("." in answer for answer in answers):
            texts = [text.removesuffix(".0") for text in texts]
            file.notes.append("every prediction ends in .0, and is read as a whole number")
        is_answer = self._holds_answers(column)
        if is_answer and self.index.format.part_name != "plain":
            file.notes.append(
                f"the column {PREDICTION!r} is taken to hold plain answers. If it holds text in the format "
                f"{self.index.format.part_name!r}, set `extract: format`"
            )
        rows = [row for _, row in table.rows[:_SAMPLED_ROWS]]
        input_column = self.columns.input or self._find_input_column(table.path, rows, column)
        id_column = next((name for name in _ID_NAMES if name in rows[0]), None)
        if not (input_column or id_column):
            if len(rows[0]) > 1:
                raise InputError(f"{table.path}: no column holds the study's inputs, or is named id; {_NAME_THE_INPUT}")
            file.is_keyed = False
        for (number, row), text in zip(table.rows, texts, strict=True):
            reply = Reply(text, CUT_OFF if row.get("finish_reason") == "length" else None, is_answer)
            key = _cell(table, number, row, input_column) if input_column else ""
            row_id = _cell(table, number, row, id_column) if id_column else ""
            file.entries.append(Entry(number, reply, key, row_id, str(row.get("split") or "").strip()))

    def _holds_answers(self, column: str | int) -> bool:
        """As in predictions.jsonl, `prediction` is the answer, and anything else is what the model wrote."""
        return column_name(str(column)) == PREDICTION and self.extract is None

    def _find_input_column(self, path: Path, rows: list[Record], prediction: str | int = "") -> str | None:
        """`input`, or else the column with the most of the study's inputs in it."""
        if "input" in rows[0] and prediction != "input":
            return "input"
        found = {
            name: [self.index.find_input(str(row.get(name))) for row in rows]
            for name, value in rows[0].items()
            if isinstance(value, str) and name != prediction and name not in _ID_NAMES
        }
        counts = {name: len(inputs) - inputs.count(None) for name, inputs in found.items()}
        best = [name for name, count in counts.items() if count == max(counts.values()) > 0]
        for other in best[1:]:
            if found[other] != found[best[0]]:
                raise InputError(f"{path}: {best[0]!r} or {other!r} could be the input; {_NAME_THE_INPUT}")
        return best[0] if best else None

    def _lm_eval_entries(self, table: Table) -> Iterator[Entry]:
        """Without a rule of our own, the answer is the one that lm-eval's filter found and scored."""
        for number, row in table.rows:
            if not isinstance(row.get("doc"), dict):
                raise InputError(f"{table.place(number)} has no `doc`; keep only lm-eval's samples in this file")
        column = self.columns.input
        if column is None:
            name = self._find_input_column(table.path, [row["doc"] for _, row in table.rows[:_SAMPLED_ROWS]])
            if name is None:
                raise InputError(f"{table.path}: no field of `doc` holds the study's inputs; {_NAME_THE_INPUT}")
            column = f"doc.{name}"
        for number, row in table.rows:
            raw = _first(_first(row.get("resps")))
            text = raw if self.extract else _first(row.get("filtered_resps", raw))
            if not (isinstance(raw, str) and isinstance(text, str)):
                raise InputError(f"{table.place(number)} holds no generated text; use `output_type: generate_until`")
            reply = Reply(raw, UNREADABLE) if text == "[invalid]" else Reply(text)
            yield Entry(number, reply, _cell(table, number, row, column), str(row["doc"].get("id", "")))

    def _batch_reply(self, row: Record) -> Reply:
        response = row.get("response")
        if row.get("error") or not isinstance(response, dict) or str(response.get("status_code", 200)) != "200":
            return Reply("", FAILED)
        body = response.get("body", response)  # older servers put `choices` directly under `response`
        if not isinstance(body, dict):
            return Reply("", FAILED)
        return reply_in(body.get("choices"), self.index.format, whole_message=self.extract not in (None, "format"))


def refuse_predictions(path: Path) -> None:
    """Raise InputError if a file that was given as data holds some model's predictions."""
    try:
        table = read_table(path, PREDICTION_NAMES)
    except InputError:  # reading it as data will say why, if it matters
        return
    marks = [name for name in (*PREDICTION_NAMES, "resps", "custom_id") if name != "response"]
    found = [name for name in marks if table and table.rows and name in table.rows[0][1]]
    if found:
        raise InputError(
            f"{path} holds predictions (its column {found[0]!r}), but `eval` would give the run's own score. To score "
            f"the file's, use `score STUDY {path} --out DIR`; to use it as data, name its answers with --output-column"
        )


def _sides(line: str) -> Record:
    """The input and the output of a line such as `2+3=5`, or one of SCAN's."""
    sides = re.split(r"=|\sOUT:", line.removeprefix("IN:"), maxsplit=1)
    return {f"column_{position}": side.strip() for position, side in enumerate(sides, 1)}


def _cell(table: Table, number: int, row: Record, column: Any) -> str:
    if isinstance(column, list):
        return " ".join(_cell(table, number, row, part) for part in column)
    value = lookup(row, str(column))
    if value is None and str(column).isdecimal() and 1 <= int(column) <= len(row):
        value = list(row.values())[int(column) - 1]
    if isinstance(value, list | dict):
        raise InputError(f"{table.place(number)}: {column!r} is a list or an object; name the text in it, as in a.b")
    if isinstance(value, float) and abs(value) >= 2**53:
        raise InputError(f"{table.place(number)}: {value!r} is a float too large to be exact; store the column as text")
    is_absent = value is None or value != value  # NaN is not equal to itself
    return "" if is_absent else str(value).strip()


def _first(values: Any) -> Any:
    return values[0] if isinstance(values, list) and values else values
