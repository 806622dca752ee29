"""A set of splits on disk: one JSON Lines file each, a manifest and a checksum list."""

import hashlib
import json
import os
from bisect import bisect
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic_core import from_json

from generator.common.errors import InputError, SettingError
from generator.common.seeding import stable_hash
from generator.common.storage import (
    CHECKSUMS,
    atomic_file,
    find_fault,
    read_checksums,
    read_record,
    sha256_of,
    write_checksums,
    write_file,
    write_record,
)
from generator.extra_splits import EXTRA_SPLITS, ExtraSplits
from generator.overlap import SeenRows
from generator.problem import IN_TRAIN, Problem, Split, is_for_training
from generator.tasks.base import Task, check_split_name

MANIFEST = "manifest.json"
TEXT = "text.txt"
STAGING_PREFIX = ".staging-"
_TAKEN_FROM = "taken_from"  # in the manifest, of a split of training rows that a held-out one had
_FORMER_ROW = "former_row"  # the field that says where each of them stood
_MOST_STRATA = 30  # values of a fact whose mix a sample keeps
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class SplitSet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_record(folder / MANIFEST, "data", "sources", "splits")
        self.limit: int | None = None  # the most rows of a held-out split that `sample` gives

    @classmethod
    def write(cls, task: Task, folder: Path, extra: ExtraSplits | None = None) -> "SplitSet":
        """Write the task's own splits, then any extra ones, and their manifest and checksums."""
        splits: dict[str, dict[str, Any]] = {}

        def add(split: Split) -> None:
            try:
                check_split_name(split.name)
            except ValueError as error:
                raise InputError(str(error)) from None
            # Some file systems would give both splits one file.
            if split.name.casefold() in map(str.casefold, splits):
                raise InputError(f"two splits are named {split.name!r}, up to letter case; rename one")
            splits[split.name] = _write_split(split, folder)

        for split in task.make_splits():
            add(split)
        unchecked = [name for name in splits if not is_for_training(name) and not task.decides_overlap(name)]
        if extra and extra.given:
            own = {name: partial(_read_split, folder, name) for name in splits}
            for split in extra.make_splits(task, own, next(iter(splits.values()), {}).get("tokens", "characters")):
                add(split)
                if split.name in extra.files or not (extra.generator and extra.generator.decides_overlap(split.name)):
                    unchecked.append(split.name)
        if unchecked and not task.count_trained_rows:
            for split in _trained_rows_apart(unchecked, splits, folder, getattr(task, "arithmetic", True)):
                add(split)
        manifest: dict[str, Any] = {"data": task.identity(), "sources": task.sources(), "splits": splits}
        if extra and extra.given:
            manifest["sources"] = manifest["sources"] | extra.sources()
            manifest[EXTRA_SPLITS] = extra.identity()
        if published := task.published_accuracy():
            manifest["published"] = published
        hashes = {f"{name}.jsonl": split["sha256"] for name, split in splits.items()}
        if (corpus := task.corpus()) is not None:
            write_file(folder / TEXT, corpus)
            manifest["text"] = hashes[TEXT] = sha256_of(folder / TEXT)
        write_record(folder / MANIFEST, manifest)
        write_checksums(folder, {**hashes, MANIFEST: sha256_of(folder / MANIFEST)})
        return cls(folder)

    @classmethod
    def verified(cls, folder: Path) -> "SplitSet":
        """Open a stored set only if no file in it has changed."""
        hint = f"restore it, or delete {folder} to make the data again"
        if not (folder / CHECKSUMS).exists():
            raise InputError(f"{folder / CHECKSUMS} is missing; {hint}")
        listed = read_checksums(folder / CHECKSUMS)
        for name, digest in listed.items():
            if fault := find_fault(folder, name, digest):
                raise InputError(f"{folder / name} fails its checksum: {fault}; {hint}")
        stored = cls(folder)
        for name, digest in stored.hashes.items():
            if listed.get(stored.path(name).name) != digest:
                raise InputError(f"{stored.path(name)}: {CHECKSUMS} and {MANIFEST} disagree on its checksum; {hint}")
        return stored

    @property
    def hashes(self) -> dict[str, str]:
        """Split name to SHA-256, in the splits' order."""
        return {name: split["sha256"] for name, split in self.manifest["splits"].items()}

    @property
    def tokens(self) -> str:
        """The unit that the task asks for, through the notes of its splits."""
        return next(iter(self.manifest["splits"].values())).get("tokens", "characters")

    @property
    def characters(self) -> str:
        """Those that the task has every model know."""
        return next(iter(self.manifest["splits"].values())).get("characters", "")

    @property
    def words(self) -> list[str]:
        """Every word that the task can write, if it lists them."""
        return next(iter(self.manifest["splits"].values())).get("words", [])

    @property
    def is_arithmetic(self) -> bool:
        """False if the user says that the rows are not arithmetic, whatever they look like."""
        return self.manifest["data"].get("arithmetic") is not False

    @property
    def for_training(self) -> list[str]:
        return list(filter(is_for_training, self.manifest["splits"]))

    @property
    def held_out(self) -> list[str]:
        """Those that every run is scored on, `val` included."""
        return [name for name in self.manifest["splits"] if not is_for_training(name)]

    @property
    def extra(self) -> list[str]:
        """Those of `data.extra_splits`. They are held out, and nothing about training may depend on them."""
        given = [name for name, _ in self.manifest.get(EXTRA_SPLITS, [])]
        return given + self.trained_rows_of(given)

    @property
    def own_held_out(self) -> list[str]:
        """The held-out splits that the task itself makes."""
        return [name for name in self.held_out if name not in self.extra]

    def draws(self, name: str) -> int:
        return self.manifest["splits"][name].get("draws", 1)

    def rows(self, name: str) -> int:
        """In one draw."""
        return self.manifest["splits"][name]["rows"] // self.draws(name)

    def text(self) -> str:
        if fault := find_fault(self.folder, TEXT, self.manifest["text"]):
            raise InputError(f"{self.folder / TEXT} fails its checksum: {fault}; restore it")
        return (self.folder / TEXT).read_bytes().decode()

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.jsonl"

    def warnings(self) -> list[str]:
        splits = self.manifest["splits"].items()
        return [f"{name}: {warning}" for name, split in splits for warning in split.get("warnings", [])]

    def problems(self, name: str, draw: int | None = None) -> Iterator[Problem]:
        """A split's rows, or those of one draw. The hash is checked again, as a file can change while a study runs."""
        if fault := find_fault(self.folder, self.path(name).name, self.hashes[name]):
            raise InputError(f"{self.path(name)} fails its checksum: {fault}; restore it")
        with self.path(name).open(encoding="utf-8", newline="\n") as file:
            lines = file if draw is None else islice(file, draw * self.rows(name), (draw + 1) * self.rows(name))
            yield from map(_problem, lines)

    def bucket_sizes(self, name: str) -> list[int]:
        """Return the rows of each of a split's buckets, which are stored in turn. Any other split is one bucket."""
        sizes = [bucket.get("count", 0) for bucket in self._buckets(name)]
        return sizes if sum(sizes) == self.rows(name) else [self.rows(name)]

    def sample(self, name: str) -> Iterator[tuple[int, Problem]]:
        """Yield a split's rows with their numbers: all of them or, if it is held out, at most `self.limit`.

        They are taken at even steps through the rows, sorted by bucket and then by their facts. So they are always
        the same, and keep the split's mix.
        """
        limit = self.limit
        if limit is None or self.rows(name) <= limit or is_for_training(name):
            yield from enumerate(self.problems(name))
            return
        problems = list(self.problems(name))
        bucket_ends = list(accumulate(self.bucket_sizes(name)))
        values = {fact: {str(problem.facts.get(fact)) for problem in problems} for fact in problems[0].facts}
        facts = [fact for fact in values if len(values[fact]) <= _MOST_STRATA]
        facts.sort(key=lambda fact: (fact != "ops", len(values[fact])))

        def order(row: int) -> list[Any]:
            own = [str(problems[row].facts.get(fact)) for fact in facts]
            return [bisect(bucket_ends, row), *own, stable_hash(problems[row].input)]

        # A row and its swapped twin stay together.
        width = 2 if limit > 1 and any(bucket.get("swapped_pairs") for bucket in self._buckets(name)) else 1
        starts = sorted(range(0, len(problems) - width + 1, width), key=order)
        count = limit // width
        chosen = sorted(starts[(2 * step + 1) * len(starts) // (2 * count)] for step in range(count))
        for start in chosen:
            yield from enumerate(problems[start : start + width], start)

    def _buckets(self, name: str) -> list[dict[str, Any]]:
        own = self.manifest["data"].get("splits")
        sources = (own if isinstance(own, dict) else {}) | dict(self.manifest.get(EXTRA_SPLITS, []))
        buckets = sources.get(name)
        return [bucket for bucket in buckets if isinstance(bucket, dict)] if isinstance(buckets, list) else []

    def rows_as_given(self, name: str) -> list[tuple[str, int]]:
        """Return the split and the row number at which each row now stands, in the order that the task gave them."""
        places = [(name, row) for row in range(self.manifest["splits"][name]["rows"])]
        for other in self.trained_rows_of([name]):
            for row, problem in enumerate(self.problems(other)):
                places.insert(problem.fields[_FORMER_ROW], (other, row))
        return places

    def trained_rows_of(self, names: Container[str]) -> list[str]:
        """Return the splits that hold the training rows which were taken out of these."""
        return [name for name, split in self.manifest["splits"].items() if split.get(_TAKEN_FROM, "") in names]


@contextmanager
def staging_folder(parent: Path) -> Iterator[Path]:
    """Scratch space on the same file system as `parent`, so that moving out of it is atomic."""
    parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=STAGING_PREFIX, dir=parent) as folder:
        yield Path(folder)


def generate_into(task: Task, out: Path, extra: ExtraSplits | None = None) -> SplitSet:
    """Write the task's splits to `out`, which may gain splits but never loses a file."""
    with staging_folder(out) as staging:
        fresh = SplitSet.write(task, staging, extra)
        names = [fresh.path(name).name for name in fresh.hashes] + ([TEXT] if "text" in fresh.manifest else [])
        old = SplitSet(out).hashes if (out / MANIFEST).exists() else {}
        if dropped := [name for name in old if name not in fresh.hashes]:
            raise InputError(f"{out} holds other data (the split {dropped[0]!r}); choose another --out")
        for name in names if old else [*names, CHECKSUMS]:
            if (out / name).exists() and sha256_of(out / name) != sha256_of(staging / name):
                raise InputError(f"{out / name} exists with other content; delete it or choose another --out")
        for name in [*names, MANIFEST, CHECKSUMS]:
            os.replace(staging / name, out / name)
    return SplitSet(out)


def _read_split(folder: Path, name: str) -> Iterator[Problem]:
    with (folder / f"{name}.jsonl").open(encoding="utf-8", newline="\n") as file:
        yield from map(_problem, file)


def _problem(line: str) -> Problem:
    row = from_json(line)  # several times as fast as the json module
    return Problem(row.pop("input"), row.pop("output"), row.pop("facts"), row)


def _trained_rows_apart(
    names: list[str], splits: dict[str, dict[str, Any]], folder: Path, arithmetic: bool
) -> list[Split]:
    """Take the training rows out of these held-out splits, in `splits` and on disk, and return them as new splits."""
    trained = SeenRows((), arithmetic)
    for name in filter(is_for_training, splits):
        trained.update(_read_split(folder, name))
    apart = []
    for name in names:
        kept = []
        taken = []
        for row, problem in enumerate(_read_split(folder, name)):
            if problem in trained:
                taken.append(replace(problem, fields={**problem.fields, _FORMER_ROW: row}))
            else:
                kept.append(problem)
        if not taken:
            continue
        cure = "To count them, as a benchmark's published scores do, set `count_trained_rows: true`"
        if not kept:
            reason = f"every row of {name!r} is a training row, as it is or with its sides swapped; give other rows"
            raise SettingError(("data",), f"{reason}. {cure}")
        other = name[:55] + IN_TRAIN
        warning = (
            f"{len(taken):,} of its {splits[name]['rows']:,} rows are training rows, as they are or with their sides "
            f"swapped, and are scored apart as {other}. {cure}"
        )
        warnings = [*splits[name].get("warnings", []), warning]
        splits[name] |= _write_split(Split(name, kept, {"warnings": warnings}), folder)
        apart.append(Split(other, taken, {_TAKEN_FROM: name}))
    return apart


def _write_split(split: Split, folder: Path) -> dict[str, Any]:
    digest = hashlib.sha256()
    rows = 0
    with atomic_file(folder / f"{split.name}.jsonl") as file:
        for problem in split.problems:
            rows += 1
            if not (isinstance(problem.input, str) and isinstance(problem.answer, str)):
                raise InputError(f"split {split.name!r}, row {rows}: a problem's input and answer must be strings")
            line = (_encode(problem.row()) + "\n").encode()
            digest.update(line)
            file.write(line)
    if not rows:
        raise InputError(f"the split {split.name!r} has no rows")
    return {"rows": rows, "sha256": digest.hexdigest(), **split.notes}
