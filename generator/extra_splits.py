"""`data.extra_splits`: further splits for any task. They are only scored, and never change the task's own."""

from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from generator.common.errors import InputError, SettingError
from generator.common.storage import sha256_of
from generator.expressions.rules import Rules
from generator.problem import TRAIN, VALIDATION, Problem, Split, is_for_training, standard_order
from generator.readers import files_behind, read_problems
from generator.readers.columns import PreferredColumns
from generator.readers.source import Location, is_location
from generator.tasks.adoption import Spelling, adopted, respelling_notes, spelling_of
from generator.tasks.base import TASKS, SourcedTask, Task, check_split_name
from generator.tasks.expressions import Expressions
from generator.tasks.files import Files
from generator.tokens import with_single_spaces

EXTRA_SPLITS = "extra_splits"
DESCRIPTION = "further splits to score, each a file or buckets; adding one trains nothing"
_WHERE = ("data", EXTRA_SPLITS)
SplitRows = Mapping[str, Callable[[], Iterator[Problem]]]  # by a split's name, what reads its rows


@dataclass(frozen=True)
class ExtraSplits:
    """The extra splits of one task."""

    given: dict[str, Any] = field(default_factory=dict)  # by name, as the study states them
    files: dict[str, Location] = field(default_factory=dict)
    generator: Task | None = None  # makes the others

    @classmethod
    def parse(cls, given: Any, task: Task) -> "ExtraSplits":
        """Check the value of `data.extra_splits`, or raise SettingError."""
        if not isinstance(given, Mapping | None):
            raise SettingError(_WHERE, "give each split a name, as in {far: [{ops: 9, count: 500}], mine: mine.csv}")
        sources = {str(name): source for name, source in (given or {}).items() if source is not None}
        files = {}
        for name, source in sources.items():
            _check_name(name, _own_splits(task))
            if is_location(source):
                files[name] = Location.from_values(
                    {"file": source} if isinstance(source, str) else source, (*_WHERE, name)
                )
        generated = {name: source for name, source in sources.items() if name not in files}
        with _blaming(generated):
            return cls(sources, files, _generator(task, generated) if generated else None)

    def identity(self) -> list[Any]:
        """What must stay the same for stored splits to be reused. Files count by name, and by `sources`."""
        drawn = self.generator.identity()["splits"] if self.generator else {}
        return [[name, self.files[name].identity() if name in self.files else drawn[name]] for name in self.given]

    def resolved(self) -> dict[str, Any]:
        """Return the splits as a study file would spell them, with every setting of their buckets."""
        drawn = self.generator.resolved()["splits"] if self.generator else {}
        return {name: source if name in self.files else drawn[name] for name, source in self.given.items()}

    def sources(self) -> dict[str, str]:
        """Return the SHA-256 of each file, as `Task.sources` does."""
        return {
            f"{path.name} (split {name})": sha256_of(path)
            for name, each in self.files.items()
            for path in files_behind(each)
            if path.is_file()
        }

    def make_splits(self, task: Task, own: SplitRows, tokens: str) -> Iterator[Split]:
        """Yield the splits in the study's order.

        Args:
            task: the task that they are added to.
            own: gives the rows of each of its own splits. No generated row repeats one.
            tokens: the unit that its models read.
        """
        for name in self.given:
            _check_name(name, own)
        spelling = spelling_of(own[TRAIN]()) if TRAIN in own and getattr(task, "arithmetic", True) else None
        generated = self._generate(task, own, spelling)
        for name in self.given:
            yield self._read(name, task, spelling, tokens) if name in self.files else generated[name]

    def _read(self, name: str, task: Task, spelling: Spelling | None, tokens: str) -> Split:
        columns = PreferredColumns.from_values(task.columns.changed()) if isinstance(task, Files) else None
        arithmetic = getattr(task, "arithmetic", True)
        modulus = task.modulus if isinstance(task, Rules) else None
        try:
            file = read_problems(self.files[name], columns, task.reads_plain_spelling, arithmetic)
            problems = adopted(file.problems, task.part_name, spelling, modulus)
        except InputError as error:
            raise SettingError((*_WHERE, name), str(error)) from None
        notes = [*file.notes, *respelling_notes(file.problems, problems)]
        return Split(name, [with_single_spaces(problem, tokens) for problem in problems], {"warnings": notes})

    def _generate(self, task: Task, own: SplitRows, spelling: Spelling | None) -> dict[str, Split]:
        if self.generator is None:
            return {}
        trained: set[str] = set()
        held_out: set[str] = set()
        for name, rows in own.items():
            (trained if is_for_training(name) else held_out).update(problem.input for problem in rows())
        names = [name for name in self.given if name not in self.files]
        generated = {}
        with _blaming(names):
            if isinstance(self.generator, Expressions):
                splits = self.generator.splits_beside(standard_order(names), trained, held_out)
            else:
                splits = iter(self.generator.make_splits())
            for split in splits:
                problems = list(split.problems)  # a task may need each split to be drawn before the next
                if not _has_own_buckets(task):
                    problems = adopted(problems, task.part_name, spelling)
                if split.name in names:
                    generated[split.name] = _without(trained | held_out, Split(split.name, problems, split.notes))
        if missing := [name for name in names if name not in generated]:
            raise SettingError((*_WHERE, missing[0]), f"the task {task.part_name!r} made no such split; give a file")
        return generated


def parse_data(values: dict[str, Any]) -> tuple[Task, ExtraSplits]:
    """Return the task of a study's `data:` section, and its extra splits."""
    kind = TASKS.parts.get(str(values.get(TASKS.name_key)), Task)
    if EXTRA_SPLITS in kind.model_fields:  # a user's task may have a setting of any name
        return TASKS.parse(values, ("data",)), ExtraSplits()
    task = TASKS.parse({key: value for key, value in values.items() if key != EXTRA_SPLITS}, ("data",))
    return task, ExtraSplits.parse(values.get(EXTRA_SPLITS), task)


def _own_splits(task: Task) -> dict[str, Any]:
    splits = task.resolved().get("splits")
    return splits if isinstance(splits, dict) else {}


def _has_own_buckets(task: Task) -> bool:
    """Whether the task generates what its `splits` setting describes."""
    if isinstance(task, Files):
        return False
    return isinstance(task, SourcedTask) or any(not isinstance(source, str) for source in _own_splits(task).values())


def _generator(task: Task, generated: dict[str, Any]) -> Task:
    """Return the task itself with these splits added, or else one of expressions. Either has its shared rules."""
    if not _has_own_buckets(task):
        splits = {name: [source] if isinstance(source, Mapping) else source for name, source in generated.items()}
        shared = {*Rules.model_fields, "seed", "commuted_overlap"} if isinstance(task, Rules) else set()
        rules = task.model_dump(mode="json", include=shared)
        return Expressions.from_values({**rules, "splits": splits}, ("data",))
    return TASKS.parse({**task.resolved(), "splits": {**_own_splits(task), **generated}}, ("data",))


def _without(own_inputs: set[str], split: Split) -> Split:
    """A user's task need not keep its splits apart, and may draw them otherwise when it is asked for more."""
    problems = list(split.problems)
    kept = [problem for problem in problems if problem.input not in own_inputs]
    if len(kept) == len(problems):
        return split
    warning = f"{len(problems) - len(kept):,} of its {len(problems):,} rows are in other splits, and are left out"
    if not kept:
        raise SettingError((*_WHERE, split.name), f"{warning}; ask for rows of another kind")
    return Split(split.name, kept, {**split.notes, "warnings": [*split.notes.get("warnings", []), warning]})


def _check_name(name: str, own_names: Container[str]) -> None:
    try:
        check_split_name(name)
    except ValueError as error:
        raise SettingError((*_WHERE, name), str(error)) from None
    if is_for_training(name) or name == VALIDATION:
        raise SettingError((*_WHERE, name), "an extra split is only scored, and this name is for training; rename it")
    if name in own_names:
        raise SettingError((*_WHERE, name), "the task has a split of this name already; rename the extra one")


@contextmanager
def _blaming(names: Container[Any]) -> Iterator[None]:
    """Point an error in one of these splits at the place where the user wrote it."""
    try:
        yield
    except SettingError as error:
        if error.path[:2] == ("data", "splits") and error.path[2:] and error.path[2] in names:
            raise SettingError((*_WHERE, *error.path[2:]), error.reason) from None
        raise
