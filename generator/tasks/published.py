"""`task: published`: the splits of Jamanjyothi's two expression studies, rebuilt offline."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from pydantic import Field

from generator.arithmetic import parse, try_parse
from generator.common.seeding import derive_seed
from generator.problem import TRAIN, Problem, Split, standard_order
from generator.published import ACCURACY, CITATION, FILES, PublishedFile, fill_bucket, rebuild
from generator.tasks.adoption import adopted
from generator.tasks.base import TASKS, Task


@TASKS.register("published")
class Published(Task):
    study: Literal["study1", "study2"] = Field(description="study1 or study2")
    needless_brackets: bool = Field(
        default=True, description="false drops the brackets that precedence makes needless, as in 4 * 1 - 8"
    )

    def decides_overlap(self, split: str) -> bool:
        """The published scores count every row of the published files."""
        return True

    def make_splits(self) -> Iterator[Split]:
        files = {file.split: file for file in FILES if file.study == self.study}
        for name in standard_order(files):
            split = published_split(files[name])
            yield split if self.needless_brackets else Split(name, self._spelled(split.problems))

    def resample_train(self, seed: int, taken: set[str]) -> Iterator[Problem]:
        (file,) = (file for file in FILES if (file.study, file.split) == (self.study, TRAIN))
        if not self.needless_brackets:
            taken.update([expression.bracketed() for expression in map(try_parse, taken) if expression])
        for bucket in file.buckets:
            rows = fill_bucket(bucket._replace(seed=derive_seed(seed, bucket.seed)), taken)[0]
            yield from self._spelled(map(_problem, rows))

    def _spelled(self, problems: Iterable[Problem]) -> list[Problem]:
        return adopted(list(problems), "", None if self.needless_brackets else "bare")

    def published_accuracy(self) -> dict[str, Any] | None:
        if not self.needless_brackets:
            return None
        means = {
            architecture: {split: round(sum(seeds) / len(seeds) / 100, 4) for split, seeds in splits.items()}
            for architecture, splits in ACCURACY[self.study].items()
        }
        return {"source": CITATION, "accuracy": means}


def published_split(file: PublishedFile) -> Split:
    document = json.loads(rebuild()[file.name])
    notes = {"buckets": document["buckets"], "published_sha256": file.sha256}
    return Split(file.split, list(map(_problem, document["data"])), notes)


def _problem(row: dict[str, Any]) -> Problem:
    text = row.pop("input")
    answer = row.pop("output")
    return Problem(text, answer, parse(text).facts(), row)
