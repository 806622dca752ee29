"""`task: published`: the splits of Jamanjyothi's two expression studies, rebuilt offline."""

import json
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from generator.arithmetic import parse
from generator.common.seeding import derive_seed
from generator.problem import TRAIN, Problem, Split, standard_order
from generator.published import ACCURACY, CITATION, FILES, PublishedFile, fill_bucket, rebuild
from generator.tasks.base import TASKS, Task


@TASKS.register("published")
class Published(Task):
    study: Literal["study1", "study2"] = Field(description="study1 or study2")

    def decides_overlap(self, split: str) -> bool:
        """The published scores count every row of the published files."""
        return True

    def make_splits(self) -> Iterator[Split]:
        files = {file.split: file for file in FILES if file.study == self.study}
        for name in standard_order(files):
            yield published_split(files[name])

    def resample_train(self, seed: int, taken: set[str]) -> Iterator[Problem]:
        (file,) = (file for file in FILES if (file.study, file.split) == (self.study, TRAIN))
        for bucket in file.buckets:
            yield from map(_problem, fill_bucket(bucket._replace(seed=derive_seed(seed, bucket.seed)), taken)[0])

    def published_accuracy(self) -> dict[str, Any]:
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
