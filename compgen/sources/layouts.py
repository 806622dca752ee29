"""Read a file of predictions, whatever its layout, into entries that say which row they answer."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, field_validator

from compgen.data.extraction import AUTO, FORMAT, as_number
from compgen.data.replies import FAILED, MISSING, UNREADABLE, Reply, reply_in, unanswered_by
from compgen.sources.row_index import SPACE_TOKEN, SPACED_CHARACTERS, RowIndex, joined
from generator.common import limits
from generator.common.errors import InputError, excerpt
from generator.common.settings import Settings
from generator.common.textfile import decode, read_bytes
from generator.readers import Table, read_table
from generator.readers.columns import column_name, lookup
from generator.readers.source import opening_lines
from generator.readers.tables import only_column

PREDICTION = "prediction"
# Never `output` or `answer`: data files keep the true answer there.
PREDICTION_NAMES = (PREDICTION, "predictions", "pred", "predicted", "hypothesis", "model_output", "response")
SERVED_AS = "served_as"  # the column of predictions.jsonl that names the model behind a batch's reply
_ID_NAMES = ("custom_id", "id")
_SAMPLED_ROWS = 200
_LIKE_A_PREDICTION = re.compile(r"pred|model_?(answer|resp|out)|llm|generat|hypoth|completion|extracted|guess|reply")
_FAIRSEQ_LINE = re.compile(r"^(?P<kind>[HD])-(?P<row>[0-9]{1,7})\t\S+\t?(?P<text>.*)$", re.MULTILINE)
_NUMBERED_LINE = re.compile(r"\D{0,3}([0-9]{1,9})[\s,:;)|.]+\S")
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
    kind: str = ""  # of task, where a file holds several


@dataclass
class PredictionFile:
    """`kind` says what the entries are, for the methods paragraph, and `unit` what their numbers count."""

    path: Path
    entries: list[Entry]
    kind: str
    unit: str = "line"
    is_keyed: bool = True
    notes: list[str] = field(default_factory=list)
    is_delimited: bool = False  # so that a spreadsheet may have saved it
    is_chosen: bool = False  # whether the user or a header says where the predictions are

    def place(self, entry: Entry) -> str:
        """Return where an entry stands, for a message."""
        return f"{self.path}, {self.unit} {entry.number}"


@dataclass
class PredictionReader:
    """Reads the files of one run.

    Attributes:
        index: the study's rows, by which the column of inputs is recognised.
        columns: the columns that the user named.
        rule: the model's `extract`.
        has_character_tokens: whether an export of the study puts spaces between characters.
    """

    index: RowIndex
    columns: PredictionColumns
    rule: str
    has_character_tokens: bool

    def read(self, path: Path) -> PredictionFile:
        """Return a file's entries. Its content decides the layout."""
        content = read_bytes(path, limits.DATA_FILE_BYTES)
        text = "" if content.startswith(b"PAR1") else decode(content, path)
        if _FAIRSEQ_LINE.search(text):
            return self._from_fairseq(path, text)
        table = read_table(path, (*self._names, "input", "resps", "custom_id"), self.index.find_input)
        if table:
            return self._from_table(table)
        if not text.strip():
            raise InputError(f"{path} is empty; check that the predictions were written")
        if text.lstrip().startswith("["):
            with suppress(ValueError):
                answers = json.loads(text, parse_int=str, parse_float=str)
                if not all(isinstance(answer, str | None) for answer in answers):
                    raise InputError(f"{path} is a list, but not of answers; give one text or number for each row")
                replies = [Reply(answer or "", MISSING if answer is None else None) for answer in answers]
                return PredictionFile(path, list(map(Entry, count(1), replies)), "a list", "row", is_keyed=False)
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
        self._require_bare_lines(path, lines)
        return self._from_lines(path, lines)

    @property
    def _names(self) -> tuple[str, ...]:
        """The names by which a header is known."""
        chosen = self.columns.prediction
        if chosen is None:
            return PREDICTION_NAMES
        return () if str(chosen).isdecimal() else (column_name(str(chosen)),)

    def _require_bare_lines(self, path: Path, lines: list[str]) -> None:
        """A row number or a score beside each answer would be judged as part of it, and says the order may differ."""
        filled = [line.strip() for line in lines if line.strip()]
        starts = [_NUMBERED_LINE.match(line) for line in filled]
        numbers = sorted(int(start[1]) for start in starts if start)
        is_numbered = len(filled) > 3 and numbers in (list(range(len(filled))), list(range(1, len(filled) + 1)))
        has_fields = all("\t" in line or " ||| " in line for line in filled)
        if is_numbered or (has_fields and not any("\t" in target for target in self._targets)):
            raise InputError(
                f"{path} has more than an answer on each line, as in {excerpt(filled[0])}. Keep only the answers, in "
                "the split's order, or give a table whose header names the columns input and prediction"
            )

    @cached_property
    def _targets(self) -> list[str]:
        """Some of the true outputs, which show what an output looks like."""
        targets: list[str] = []
        for problems in self.index.problems.values():
            with suppress(InputError):  # a row that the format cannot write is refused if it is scored
                targets += map(self.index.format.target, problems[:_SAMPLED_ROWS])
        return targets

    def _joined(self, texts: list[str]) -> list[str]:
        """Join the characters again if they have spaces between them, as a parallel export has."""
        filled = list(filter(None, texts))
        if not self.has_character_tokens or 2 * len(list(filter(SPACED_CHARACTERS.fullmatch, filled))) <= len(filled):
            return texts
        are_spaces_real = any(" " in target and SPACED_CHARACTERS.fullmatch(target) for target in self._targets)
        if are_spaces_real and not any(SPACE_TOKEN in text for text in filled):
            return texts
        return [joined(text) if SPACED_CHARACTERS.fullmatch(text) else text for text in texts]

    def _from_lines(self, path: Path, lines: list[str], column: str = "") -> PredictionFile:
        """A blank line is a model's empty output, but a blank cell under a header is a gap."""
        kind = f"the column {column!r}" if column else "plain lines"
        file = PredictionFile(path, [], kind, is_keyed=False, is_delimited=bool(column), is_chosen=bool(column))
        for number, line in enumerate(self._joined([line.strip() for line in lines]), 1):
            reply = Reply(line, MISSING if column and not line else None, self._holds_answers(column))
            file.entries.append(Entry(number, reply))
        return file

    def _from_fairseq(self, path: Path, text: str) -> PredictionFile:
        """fairseq sorts its rows by length, and gives each one's number. Its D- lines are its H- lines as text."""
        lines = list(_FAIRSEQ_LINE.finditer(text))
        kind = min(line["kind"] for line in lines)
        best: dict[int, str] = {}
        for line in lines:
            if line["kind"] == kind:
                best.setdefault(int(line["row"]), line["text"].strip())
        texts = self._joined([best.get(row, "") for row in range(max(best) + 1)])
        sources = {int(row): source for row, source in re.findall(r"^S-([0-9]+)\t(.*)$", text, re.MULTILINE)}
        if all(self.index.find_input(sources.get(row, "")) for row in best):
            keyed = [Entry(row + 1, Reply(texts[row]), sources[row]) for row in best]
            return PredictionFile(path, keyed, f"fairseq's {kind}- lines", "row")
        entries = [Entry(row + 1, Reply(text, None if row in best else MISSING)) for row, text in enumerate(texts)]
        return PredictionFile(path, entries, f"fairseq's {kind}- lines", "row", is_keyed=False)

    def _from_table(self, table: Table) -> PredictionFile:
        table.rows[:] = [row for row in table.rows if any(value not in (None, "") for value in row[1].values())]
        if not table.rows:
            raise InputError(f"{table.path} holds no rows; check that the predictions were written")
        file = PredictionFile(table.path, [], "a table", table.unit, notes=table.notes, is_delimited=table.is_delimited)
        first = table.rows[0][1]
        if self.columns.prediction is None and {"doc", "resps"} <= first.keys():
            is_filtered = self.rule == AUTO and len({str(row.get("filter")) for _, row in table.rows}) == 1
            file.kind = "lm-eval's filtered answers" if is_filtered else "lm-eval's raw outputs"
            file.entries = list(self._lm_eval_entries(table, is_filtered))
        elif self.columns.prediction is None and "custom_id" in first and {"response", "error"} & first.keys():
            file.kind = "a batch's results"
            file.entries = [Entry(at, _batch_reply(row), id=str(row.get("custom_id"))) for at, row in table.rows]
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
        if found == ["response"]:
            found += self._rivals_of_response(table, names)
        if not found and any(_is_response(row.get("output")) for _, row in table.rows):  # as in Inspect's logs
            return "output"
        if PREDICTION in found or len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{table.path}: {found[0]!r} or {found[1]!r} could be the prediction; {_NAME_THE_PREDICTION}"
            )
        seen = f"among {excerpt(', '.join(names), 100)}" if has_header else "as the file has no header"
        raise InputError(f"{table.path}: found no column {PREDICTION!r}, {seen}; {_NAME_THE_PREDICTION}")

    def _rivals_of_response(self, table: Table, names: list[str]) -> list[str]:
        """Data files keep their true answers under `response` too. Return the other columns that may be meant."""
        rows = [row for _, row in table.rows[:_SAMPLED_ROWS]]
        key = self.columns.input or self._find_input_column(table.path, rows, "response") or _id_column(rows)
        true = set(names)
        for number, row in table.rows:
            answers = self.index.answers_to(_cell(table, number, row, key)) if key else set()
            if answers:
                cells = {name: " ".join(str(row.get(name)).split()) for name in true}
                spaced = {" ".join(answer.split()) for answer in answers}
                true = {name for name, cell in cells.items() if cell in spaced or as_number(cell) in answers}
        rivals = [name for name in names if _LIKE_A_PREDICTION.search(name) and name not in true]
        if true == {"response"} and not rivals:
            raise InputError(
                f"{table.path}: 'response' is the only column with every true answer, so it may be the data's own. "
                f"Whichever column holds the predictions, {_NAME_THE_PREDICTION}"
            )
        return rivals

    def _add_table_entries(self, file: PredictionFile, table: Table, column: str | int) -> None:
        is_answer = self._holds_answers(column)
        replies = [_reply(table, number, row, column, is_answer) for number, row in table.rows]
        # A model may have answered nothing, but a path or a position that finds nothing is a mistake.
        if not (any(reply.text for reply in replies) or column_name(str(column)) in table.rows[0][1]):
            raise InputError(f"{table.path} has nothing in a column {column!r}; {_NAME_THE_PREDICTION}")
        file.is_chosen = self.columns.prediction is not None
        position = str(column).removeprefix("column_")
        file.kind = f"column {position}" if position.isdecimal() else f"the column {column!r}"
        if is_answer and self.index.format.part_name != "plain":
            file.notes.append(
                f"the column {PREDICTION!r} is taken to hold plain answers. If it holds text in the format "
                f"{self.index.format.part_name!r}, set `extract: format` (--extract format)"
            )
        rows = [row for _, row in table.rows[:_SAMPLED_ROWS]]
        input_column = self.columns.input or self._find_input_column(table.path, rows, column)
        id_column = _id_column(rows)
        if not (input_column or id_column) and self.index.find_id(str(rows[0].get("column_1"))):
            id_column = "column_1"
        if not (input_column or id_column):
            if len(rows[0]) > 1:
                raise InputError(f"{table.path}: no column holds the study's inputs, or is named id; {_NAME_THE_INPUT}")
            file.is_keyed = False
        texts = self._joined([reply.text for reply in replies])
        for (number, row), reply, text in zip(table.rows, replies, texts, strict=True):
            key = _cell(table, number, row, input_column) if input_column else ""
            row_id = _cell(table, number, row, id_column) if id_column else ""
            split = str(row.get("split") or "").strip()
            file.entries.append(Entry(number, reply._replace(text=text), key, row_id, split, str(row.get("kind"))))

    def _holds_answers(self, column: str | int) -> bool:
        """As in predictions.jsonl, `prediction` is the answer, and anything else is what the model wrote."""
        return column_name(str(column)) == PREDICTION and self.rule != FORMAT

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
        best = [name for name, total in counts.items() if total == max(counts.values()) > 0]
        for other in best[1:]:
            if found[other] != found[best[0]]:
                raise InputError(f"{path}: {best[0]!r} or {other!r} could be the input; {_NAME_THE_INPUT}")
        return best[0] if best else None

    def _lm_eval_entries(self, table: Table, is_filtered: bool) -> Iterator[Entry]:
        """If `is_filtered`, the output is what lm-eval's filter found and scored, wherever it found anything."""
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
            text = _first(row.get("filtered_resps", raw)) if is_filtered else raw
            if not (isinstance(raw, str) and isinstance(text, str)):
                raise InputError(f"{table.place(number)} holds no generated text; use `output_type: generate_until`")
            reply = Reply(raw if text == "[invalid]" else text)
            yield Entry(number, reply, _cell(table, number, row, column), str(row["doc"].get("id", "")))


def _batch_reply(row: Record) -> Reply:
    response = row.get("response")
    if row.get("error") or not isinstance(response, dict) or str(response.get("status_code", 200)) != "200":
        return Reply("", FAILED)
    body = response.get("body", response)  # older servers put `choices` directly under `response`
    reply = reply_in(body)
    if reply.unanswered != FAILED and body.get("model"):
        return reply._replace(details={**reply.details, SERVED_AS: body["model"]})
    return reply


def _is_response(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("choices", value.get("output")), list)


def _reply(table: Table, number: int, row: Record, column: str | int, is_answer: bool) -> Reply:
    """Return a row's reply, which is a cell of text or a server's whole response."""
    value = _value(row, column)
    if _is_response(value):
        return Reply("", FAILED) if row.get("error") else reply_in(value)
    text = _cell(table, number, row, column)
    if not text and {"correct", "facts"} <= row.keys():  # our own predictions.jsonl
        return Reply(str(row.get("output") or ""), row.get("unanswered") or UNREADABLE)
    whole = row.get(column_name(str(column)).partition(".")[0])
    unanswered = reply_in(whole).unanswered if _is_response(whole) else None
    unanswered = unanswered or unanswered_by(
        row.get("finish_reason") or row.get("stop_reason") or row.get("done_reason")
    )
    if not (text or unanswered) and (table.is_delimited or row.get("error") or not isinstance(value, str)):
        unanswered = MISSING
    return Reply(text, unanswered, is_answer)


def _id_column(rows: list[Record]) -> str | None:
    return next((name for name in (*_ID_NAMES, "key") if name in rows[0]), None)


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


def _value(row: Record, column: str | int) -> Any:
    value = lookup(row, str(column))
    if value is None and str(column).isdecimal() and 1 <= int(column) <= len(row):
        return list(row.values())[int(column) - 1]
    return value


def _cell(table: Table, number: int, row: Record, column: Any) -> str:
    if isinstance(column, list):
        return " ".join(_cell(table, number, row, part) for part in column)
    value = _value(row, column)
    if isinstance(value, list) and value and isinstance(value[-1], dict) and "role" in value[-1]:  # a chat
        value = value[-1].get("content")
    if isinstance(value, list | dict):
        raise InputError(
            f"{table.place(number)}: {column!r} is a list or an object; name the text in it, as in a.b. "
            "From pandas, save JSON with orient='records'"
        )
    if isinstance(value, float) and abs(value) >= 2**53:
        raise InputError(f"{table.place(number)}: {value!r} is a float too large to be exact; store the column as text")
    is_absent = value is None or value != value  # NaN is not equal to itself
    return "" if is_absent else str(value).strip()


def _first(values: Any) -> Any:
    return values[0] if isinstance(values, list) and values else values
