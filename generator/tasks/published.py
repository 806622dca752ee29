"""`task: published`: the splits of Jamanjyothi's two expression studies, rebuilt offline."""

import json
from collections.abc import Iterator
from typing import Any, Literal

from generator.arithmetic import parse
from generator.problem import Problem, Split, standard_order
from generator.published.procedure import rebuild
from generator.published.release import ACCURACY, CITATION, FILES
from generator.tasks.base import TASKS, Task


@TASKS.register("published")
class Published(Task):
    study: Literal["study1", "study2"]

    def make_splits(self) -> Iterator[Split]:
        files = {file.split: file for file in FILES if file.study == self.study}
        for name in standard_order(files):
            document = json.loads(rebuild()[files[name].name])
            problems = []
            for row in document["data"]:
                text, answer = row.pop("input"), row.pop("output")
                problems.append(Problem(text, answer, parse(text).facts(), row))
            yield Split(name, problems, {"buckets": document["buckets"], "published_sha256": files[name].sha256})

    def published_accuracy(self) -> dict[str, Any]:
        means = {
            architecture: {split: round(sum(seeds) / len(seeds) / 100, 4) for split, seeds in splits.items()}
            for architecture, splits in ACCURACY[self.study].items()
        }
        return {"source": CITATION, "accuracy": means}
