"""`task: files`: the user's own splits."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from generator.arithmetic import problem_key, try_parse
from generator.common.errors import InputError, SettingError
from generator.common.paths import StudyPath
from generator.common.seeding import stable_hash
from generator.common.settings import Natural
from generator.common.storage import find_fault, locate, read_checksums, sha256_of
from generator.overlap import SeenRows
from generator.problem import TRAIN, VALIDATION, Problem, Split, standard_order
from generator.readers import files_behind, read_problems
from generator.readers.columns import Columns
from generator.readers.source import Location, PathOrLocation
from generator.tasks.base import TASKS, SplitName, Task
from generator.tokens import Tokens, guess_tokens, with_single_spaces

_DEFAULT_VALIDATION = 0.1


@TASKS.register("files")
class Files(Task):
    splits: Annotated[dict[SplitName, PathOrLocation], Field(min_length=1)] = Field(
        description="a file for each split; train is learned, val picks the checkpoint"
    )
    validation: Annotated[float, Field(ge=0)] | None = Field(
        default=None, description="with no val split, the share or number of training rows to hold out; null is 0.1"
    )
    seed: Natural = Field(default=0, description="seed of that choice")
    tokens: Literal["auto", Tokens] = Field(
        default="auto",
        description="characters, words, characters-to-words, words-to-characters or auto",
    )
    columns: Columns = Field(default=Columns(), description="which columns hold the input and the output")
    checksums: StudyPath | None = Field(default=None, description="a file of SHA-256 hashes that the data must match")
    arithmetic: bool = Field(
        default=True, description="false reads inputs as plain text, even where they look like arithmetic"
    )

    @model_validator(mode="after")
    def _check_validation(self) -> Self:
        if self.validation and VALIDATION in self.splits:
            raise ValueError(f"`validation` carves a {VALIDATION} split from train, but one is given; drop either")
        if self.validation and self.validation > 1 and self.validation % 1:
            raise ValueError("`validation` is a share below 1, or a whole number of rows")
        return self

    def unused_settings(self) -> dict[str, str]:
        is_carved = TRAIN in self.splits and VALIDATION not in self.splits and self.validation != 0
        return {} if is_carved else {"seed": "no validation rows are carved from train"}

    def identity(self) -> dict[str, Any]:
        """Files count by name and content, not by place, so a project can be moved."""
        names = {split: Location.of(given).identity() for split, given in self.splits.items()}
        return {**super().identity(), "splits": names, "checksums": self.checksums and Path(self.checksums).name}

    def sources(self) -> dict[str, str]:
        return {
            f"{path.name} (split {split})": sha256_of(path)
            for split, given in self.splits.items()
            for path in files_behind(given)
            if path.is_file()
        }

    def make_splits(self) -> Iterator[Split]:
        unit: str = self.tokens
        for name in standard_order(self.splits):
            try:
                self._verify(self.splits[name])
                file = read_problems(self.splits[name], self.columns, arithmetic=self.arithmetic)
            except InputError as error:
                raise SettingError(("data", "splits", name), str(error)) from None
            unit = guess_tokens(file.problems) if unit == "auto" else unit
            problems = [with_single_spaces(problem, unit) for problem in file.problems]
            notes = {"tokens": unit, "warnings": file.notes}
            if name == TRAIN and VALIDATION not in self.splits and self.validation != 0:
                problems, held_out = self._carve(problems)
                file.notes.append(f"no {VALIDATION} split was given, so {len(held_out):,} rows are held out as one")
                yield Split(name, problems, notes)
                yield Split(VALIDATION, held_out, {"carved_from": TRAIN})
            else:
                yield Split(name, problems, notes)

    def _carve(self, problems: list[Problem]) -> tuple[list[Problem], list[Problem]]:
        """Only inputs that occur once are held out: a repeated one would leak, or lose its intended weight.

        A row and the same row with its sides swapped go to one split.
        """
        size = self.validation or _DEFAULT_VALIDATION
        wanted = int(size) if size >= 1 else max(round(size * len(problems)), 1)
        keys = [problem_key(problem.input, try_parse(problem.input)) for problem in problems]
        same_rows = SeenRows((), self.arithmetic)
        groups = defaultdict(list)
        for problem, key in zip(problems, keys, strict=True):
            groups[key if self.count_trained_rows else same_rows.keys_of(problem)[-1]].append(key)
        uses = Counter(keys)
        single = [group for group in groups.values() if all(uses[key] == 1 for key in group)]
        chosen: set[str] = set()
        for group in sorted(single, key=lambda group: stable_hash([self.seed, min(group)])):
            if len(chosen) < wanted:
                chosen.update(group)
        if not wanted <= len(chosen) < len(problems):
            raise SettingError(
                ("data", "validation"),
                f"cannot hold out {wanted:,} of {len(problems):,} training rows, of which {sum(map(len, single)):,} "
                f"occur only once; lower it, or give a {VALIDATION} split",
            )
        kept = [problem for problem, key in zip(problems, keys, strict=True) if key not in chosen]
        return kept, [problem for problem, key in zip(problems, keys, strict=True) if key in chosen]

    def _verify(self, given: str | Location) -> None:
        if self.checksums is None:
            return
        listing = Path(self.checksums)
        listed = {locate(listing.parent, name).resolve(): sha for name, sha in read_checksums(listing).items()}
        for path in files_behind(given):
            if path.resolve() not in listed:
                raise InputError(f"{path} is not listed in {listing}; add it, or drop data.checksums")
            if fault := find_fault(path.parent, path.name, listed[path.resolve()]):
                raise InputError(f"{path} fails its checksum in {listing}: {fault}; restore it")
