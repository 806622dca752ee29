"""`arch: predictions`: a model that is a file of predictions, joined to the study's rows."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import count, islice
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PlainSerializer, SerializationInfo, TypeAdapter, field_validator

from compgen.data.extraction import Found
from compgen.data.replies import FAILED, MISSING, Reply
from compgen.models.architecture import MODELS
from compgen.recipe import UNKNOWN_SUPERVISION
from compgen.sources.base import ExternalModel, ReplySource
from compgen.sources.layouts import SERVED_AS, Entry, PredictionColumns, PredictionFile, PredictionReader
from compgen.sources.row_index import Place, RowIndex
from compgen.store.record import RunSpec
from generator.arithmetic import Number, read_number
from generator.common.errors import InputError, excerpt, listed
from generator.common.paths import FilePath, StudyPath
from generator.common.settings import FOR_IDENTITY
from generator.common.storage import sha256_of
from generator.problem import Problem, is_for_training
from generator.readers.answers import AmbiguousNumber, plain_answer
from generator.sequences import KINDS
from generator.splits import SplitSet
from generator.tokens import CHARACTERS, answer_unit

_LM_EVAL_SUMMARY = "results_*.json"
_FILE_PATH = TypeAdapter(FilePath)


def files_in(path: str) -> list[Path]:
    """Return the file itself, or the files of a folder and of its subfolders that are named after a task's kind."""
    if not os.path.isdir(path):
        return [Path(path)]
    found = sorted([*Path(path).iterdir(), *(file for kind in KINDS for file in Path(path, kind).glob("*"))])
    visible = (file for file in found if file.is_file() and not file.name.startswith("."))
    return [file for file in visible if not file.match(_LM_EVAL_SUMMARY)]


def hashed_files(path: str) -> list[dict[str, str]]:
    """Return the `name` and `sha256` of each of `files_in(path)`."""
    return [_FILE_PATH.dump_python(str(file), context=FOR_IDENTITY) for file in files_in(path)]


def _by_content(path: str, info: SerializationInfo) -> Any:
    return hashed_files(path) if info.context == FOR_IDENTITY else path


FileOrFolder = Annotated[StudyPath, PlainSerializer(_by_content)]


@MODELS.register("predictions")
class PredictionsConfig(ExternalModel):
    """Answers that were made elsewhere: a table, plain lines, lm-eval's samples or a batch's results."""

    fixed_sections: ClassVar[dict[str, Any]] = {**ExternalModel.fixed_sections, "decoder": "greedy"}

    files: list[FileOrFolder] = Field(min_length=1, description="a file for each seed, or a folder of a seed's files")
    columns: PredictionColumns = Field(
        default=PredictionColumns(), description="which columns hold the input and the prediction"
    )
    missing: Literal["refuse", "wrong", "skip"] = Field(
        default="refuse", description="what to do with rows that a file leaves unanswered: refuse, wrong or skip"
    )
    description: str = Field(default="", description="what made the predictions, for the methods paragraph")
    supervision: list[str] | None = Field(
        default=None, description="the extra supervision that the model had; null is unknown"
    )

    @field_validator("files", mode="before")
    @classmethod
    def _one_file_is_a_list(cls, files: Any) -> Any:
        return [files] if isinstance(files, str) else files

    @field_validator("files")
    @classmethod
    def _check_repeats(cls, files: list[str]) -> list[str]:
        if len(set(files)) < len(files):
            raise ValueError("a file is repeated, which would count one run twice")
        return files

    def extra_supervision(self) -> list[str]:
        return [UNKNOWN_SUPERVISION] if self.supervision is None else self.supervision

    def choose_seeds(self, seeds: list[int], are_its_own: bool, parts: Mapping[str, Any]) -> list[int]:
        """The files take the study's seeds in order, and then the lowest numbers that are free."""
        if are_its_own and len(seeds) != len(self.files):
            raise InputError(f"there are {len(seeds)} seeds and {len(self.files)} files; give a file for each seed")
        free = (seed for seed in count() if seed not in seeds)
        return [*seeds, *islice(free, len(self.files))][: len(self.files)]

    def for_run(self, index: int) -> Self:
        """A file is first looked for here, so that a study can be exported before its predictions exist."""
        path = self.files[index]
        if not os.path.exists(path):
            raise InputError(f"there is no file {path}; a relative path starts at the study file's folder")
        if not files_in(path):
            raise InputError(f"the folder {path} holds no file; give the one that holds the predictions themselves")
        return self.model_copy(update={"files": [path]})

    def open(self, run: RunSpec, splits: SplitSet, study_folder: Path) -> ReplySource:
        return FileReplies(self, run, splits)


_NAME_THE_SPLIT = "name it with `splits: [NAME]`, or --split"
_SCIENTIFIC = re.compile(r"-?[0-9][.,]?(?P<decimals>[0-9]*)[eE]\+(?P<exponent>[0-9]{2})")
_GAP = re.compile(r"nan|n/?a|<na>|none|null|#[a-z/0]+[!?]?", re.IGNORECASE)  # as pandas, R and spreadsheets write one
_ACCOUNTING = re.compile(r"\([0-9][0-9,.]*\)")
_ABSENT = Reply("", MISSING), ""


class FileReplies(ReplySource):
    """Reads and joins every file at once, so that a fault is found before anything is written."""

    def __init__(self, config: PredictionsConfig, run: RunSpec, splits: SplitSet) -> None:
        super().__init__(config, run, splits)
        self._config = config
        self._wanted = config.chosen_splits(splits, list(splits.hashes))
        self._index = RowIndex(splits, list(splits.hashes), run.recipe.format)
        self._replies: dict[Place, tuple[Reply, str]] = {}  # each with where it stands
        self._how: list[str] = []
        has_character_tokens = answer_unit(run.recipe.format.tokens or splits.tokens) == CHARACTERS
        reader = PredictionReader(self._index, config.columns, config.rule, has_character_tokens)
        data = splits.manifest["data"]
        kind = data["kind"] if data.get("task") == "sequences" else None
        self._paths = paths = _files_of_kind(config.files[0], kind)
        for path in paths:
            file = reader.read(path)
            file.entries = [
                entry for entry in file.entries if not kind or entry.kind == kind or entry.kind not in KINDS
            ]
            named = _splits_named_by(path, list(splits.hashes))
            is_unwanted = len(paths) > 1 and not file.is_keyed and named and not set(named) & set(self._wanted)
            if is_unwanted or not file.entries:
                self._how.append("not used")
                continue
            if file.is_keyed and not file.is_chosen and sha256_of(path) in splits.manifest["sources"].values():
                raise InputError(
                    f"{path} is the study's own data, with its true answers. Give a file of predictions or, if this "
                    "one holds them too, name their column with `columns: {prediction: NAME}`, or --prediction-column"
                )
            self.cautions += [f"{path.name}: {note}" for note in file.notes]
            if file.is_keyed:
                self._join_on_keys(file)
            else:
                self._join_in_order(file)
        del self._index  # a study keeps every run's source, and the rows are most of its memory
        touched = {split for split, _ in self._replies}
        if kind and not touched:
            raise InputError(
                f"{config.files[0]} holds no predictions for {kind}. Add them, or list the tasks that it has, as in "
                '--set "sweep={data.kind: [parity, copy]}"'
            )
        self.splits = [name for name in self._wanted if name in touched]
        for name in config.splits or ():
            if name not in touched:
                raise InputError(f"{config.files[0]} answers no row of the split {name!r}; check the file, or `splits`")
        self._require_one_model()
        for name in self.splits:
            self._require_answers(name)

    def rows_to_score(self, name: str) -> dict[int, Problem]:
        rows = super().rows_to_score(name)
        if self._config.missing != "skip":
            return rows
        return {row: problem for row, problem in rows.items() if not self._gap_at((name, row))}

    def replies(self, problems: Sequence[Problem], split: str | None = None) -> list[Reply]:
        assert split is not None
        return [self._replies.get((split, row), _ABSENT)[0] for row in self.rows_to_score(split)]

    def describe(self) -> str:
        named = [
            f"{path.name} ({how}; SHA-256 {sha256_of(path)[:12]})"
            for path, how in zip(self._paths, self._how, strict=True)
        ]
        maker = f" ({self._config.description})" if self._config.description else ""
        form = self.judge.format.part_name
        uses_format = not all(reply.is_answer for reply, _ in self._replies.values())
        read = f", in the format {form}" if uses_format and form != "plain" else ""
        gaps = {"wrong": "; rows with no answer counted as wrong", "skip": "; rows with no answer were left out"}
        missing = gaps.get(self._config.missing, "")
        return f"the predictions were made elsewhere{maker} and read from {', '.join(named)}{read}{missing}"

    def _gap_at(self, place: Place) -> str | None:
        """Return MISSING or FAILED if the model gave no reply there."""
        unanswered = self._replies.get(place, _ABSENT)[0].unanswered
        return unanswered if unanswered in (MISSING, FAILED) else None

    def _require_answers(self, name: str) -> None:
        rows = dict(self.data.sample(name))
        gaps = {row: self._gap_at((name, row)) for row in rows if self._gap_at((name, row))}
        if self._config.missing == "skip" and len(gaps) == len(rows):
            raise InputError(f"{self._config.files[0]} answers no row of {name} that is scored; check the file")
        if gaps and self._config.missing == "refuse":
            kinds = listed(f"{count:,} {kind}" for kind, count in Counter(gaps.values()).items())
            raise InputError(
                f"{self._config.files[0]} leaves rows of {name} unanswered: of {len(rows):,}, {kinds} (first: "
                f"{excerpt(rows[min(gaps)].input)}). If it was exported with a limit, give the same one. Otherwise "
                "answer them, or give `missing: wrong` (--missing wrong) to count them as wrong, or `missing: skip` "
                "(--missing skip) to score only the others"
            )

    def _require_one_model(self) -> None:
        names = {reply.details[SERVED_AS] for reply, _ in self._replies.values() if SERVED_AS in reply.details}
        if len(names) > 1:
            raise InputError(
                f"{self._config.files[0]} holds replies of {listed(sorted(names))}; give each model a file of its own"
            )

    def _join_in_order(self, file: PredictionFile) -> None:
        split, places = self._places_of_lines(file)
        self._how.append(f"{file.kind}, in the order of {split}")
        for place, entry in zip(places, file.entries, strict=False):
            self._add(place, entry, file)

    def _places_of_lines(self, file: PredictionFile) -> tuple[str, list[Place]]:
        """The split that the user names, or that the file is named after, or the only one of its length."""
        sizes = {name: len(self._index.problems[name]) for name in self._wanted}
        if file.kind.startswith("fairseq") and len(_splits_named_by(file.path, self._wanted) or self._wanted) == 1:
            (name,) = _splits_named_by(file.path, self._wanted) or self._wanted
            if len(file.entries) < sizes[name] and not self.data.limit:  # its rows are numbered, so gaps are known
                return name, [(name, row) for row in range(sizes[name])]
        lines = len(file.entries)
        filled = max((entry.number for entry in file.entries if entry.reply.text), default=0)
        candidates = _splits_named_by(file.path, self._wanted) or self._wanted
        # The lines may answer the user's own file, which still has the rows that are scored apart.
        orders = {}
        for name in candidates:
            sampled = [(name, row) for row, _ in self.data.sample(name)] if self.data.limit else []
            for places in (sampled, [(name, row) for row in range(sizes[name])], self.data.rows_as_given(name)):
                orders[name, len(places)] = places
        # Blank lines at the end may be empty answers, or an editor's.
        length = lines if any((name, lines) in orders for name in candidates) else filled
        fitting = [name for name in candidates if (name, length) in orders]
        if len(fitting) > 1:
            raise InputError(
                f"{file.path} has no inputs, and could be the split {' or '.join(fitting)}; {_NAME_THE_SPLIT}"
            )
        if not fitting:
            expected = ", ".join(f"{name} has {sizes[name]:,} rows" for name in candidates)
            raise InputError(
                f"{file.path} has {lines:,} lines, but {expected}. Give one line for each row, blank where there is "
                "no answer, or a table whose header names the columns input and prediction"
            )
        return fitting[0], orders[fitting[0], length]

    def _join_on_keys(self, file: PredictionFile) -> None:
        by_input: dict[str, list[Entry]] = defaultdict(list)  # those that name no row or split
        strays = []
        for entry in file.entries:
            text = self._index.find_input(entry.input) if entry.input else None
            places = self._places_named(entry, text, file)
            for place in places:
                self._add(place, entry, file)
            if text is not None and not places:
                by_input[text].append(entry)
            elif not places:
                if not entry.input and self._index.is_one_past_the_end(entry.id):
                    raise InputError(f"{file.place(entry)}: there is no row {entry.id}; count the rows from 0")
                strays.append(entry)
        touched = self._splits_touched_by(set(by_input))
        for text, entries in by_input.items():
            for place in self._index.places[text]:
                if place[0] in touched:
                    for entry in entries:
                        self._add(place, entry, file)
        self._how.append(f"{file.kind}, joined on the {'input' if file.entries[0].input else 'id'}")
        if strays:
            first = f"{file.unit} {strays[0].number}, {excerpt(strays[0].input or strays[0].id)}"
            if len(strays) == len(file.entries):
                raise InputError(
                    f"{file.path} answers none of the study's problems (first: {first}); "
                    "give the study, and any --set, that its data was exported from. A row needs its bare input, "
                    "or an id such as test-0"
                )
            self.cautions.append(
                f"{len(strays):,} rows of {file.path.name} are in no split, and are left out (first: {first})"
            )

    def _places_named(self, entry: Entry, text: str | None, file: PredictionFile) -> list[Place]:
        """The rows that an entry picks out by its id or its split. `text` is its input, as the study spells it."""
        index = self._index
        by_id = index.find_id(entry.id) if entry.id else []
        if entry.input:
            by_id = [place for place in by_id if index.input_at(place) == text]
        if entry.split in index.problems:
            in_split = [place for place in by_id if place[0] == entry.split]
            return in_split or [place for place in index.places.get(text or "", []) if place[0] == entry.split]
        if len(by_id) > 1:
            by_id = [place for place in by_id if place[0] in self._wanted]
        if len(by_id) > 1 and not entry.input:
            raise InputError(
                f"{file.place(entry)}: several rows have the id {excerpt(entry.id)}. "
                f"Add a column input or, if the file is of one split, {_NAME_THE_SPLIT}"
            )
        return by_id if len(by_id) == 1 else []

    def _splits_touched_by(self, inputs: set[str]) -> set[str]:
        """Splits can share inputs. One that has only another's answers, and not for all its rows, is not touched."""
        own = {name: {problem.input for problem in self._index.problems[name]} for name in self._wanted}
        shares = {name: len(own[name] & inputs) / len(own[name]) for name in own}
        touched = set()
        unexplained = set(inputs)
        for name in sorted(own, key=lambda name: (-shares[name], is_for_training(name))):
            if shares[name] == 1 or own[name] & unexplained:
                touched.add(name)
                unexplained -= own[name]
        return touched

    def _add(self, place: Place, entry: Entry, file: PredictionFile) -> None:
        """A request that failed may have been sent again. Any other repeat must give the same answer."""
        problem = self._index.problems[place[0]][place[1]]
        reply = self._as_typed(problem, entry, file) if file.is_delimited else entry.reply
        earlier, where = self._replies.get(place, _ABSENT)
        if self._gap_at(place):
            self._replies[place] = reply, file.place(entry)
        elif reply.unanswered not in (MISSING, FAILED) and self._read(problem, earlier) != self._read(problem, reply):
            raise InputError(
                f"{file.place(entry)} answers {excerpt(problem.input)} with {excerpt(reply.text)}, which conflicts "
                f"with {excerpt(earlier.text)} at {where}; keep one of the repeats, or give each seed a file of its own"
            )

    def _read(self, problem: Problem, reply: Reply) -> str | None:
        reading = self.judge.read(problem, reply)
        return reading.answer if isinstance(reading, Found) else None

    def _as_typed(self, problem: Problem, entry: Entry, file: PredictionFile) -> Reply:
        """Undo a spreadsheet's way of showing a number or a gap, such as (7) for -7, as the reader of data does."""
        reply = entry.reply
        text = reply.text
        true = None if text.removeprefix("-").isdecimal() else read_number(problem.answer)
        if true is None:
            return reply
        if _GAP.fullmatch(text):
            return reply._replace(unanswered=MISSING)
        if _ACCOUNTING.fullmatch(text):
            return reply._replace(text=f"-{text[1:-1]}")
        if self._read(problem, reply) == problem.answer:
            return reply
        with suppress(AmbiguousNumber):
            return reply._replace(text=problem.answer) if plain_answer(text, true) == problem.answer else reply
        if not _may_be_rounded(text, true):
            return reply
        if self._config.missing == "refuse":
            raise InputError(
                f"{file.place(entry)}: {text} has lost digits, as in a spreadsheet. Save the predictions as text, or "
                "give `missing: wrong` (--missing wrong) to count such rows as wrong"
            )
        return reply._replace(unanswered=MISSING)


def _files_of_kind(path: str, kind: str | None) -> list[Path]:
    """Leave out those of a folder that a subfolder's name, or else their own, gives to another task."""
    files = files_in(path)
    if not (kind and os.path.isdir(path)):
        return files
    own = []
    for file in files:
        named = [file.parent.name] if file.parent != Path(path) else _splits_named_by(file, list(KINDS))
        if kind in named or not named:
            own.append(file)
    return own


def _may_be_rounded(text: str, true: Number) -> bool:
    """Whether a text is how a spreadsheet shows this long number, as 1.23E+11."""
    shown = _SCIENTIFIC.fullmatch(text)
    if not shown:
        return False
    last_place = Fraction(10) ** (int(shown["exponent"]) - len(shown["decimals"]))
    return 2 * abs(Fraction(text.replace(",", ".")) - true) <= last_place


def _splits_named_by(path: Path, splits: list[str]) -> list[str]:
    """Those that are whole words of the file's name. `test_long.txt` names `test_long` rather than `test`."""
    named = [name for name in splits if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", path.name)]
    return [name for name in named if not any(name != other and name in other for other in named)]
