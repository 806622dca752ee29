"""All that a report needs from one run's predictions, gathered in one reading of the file."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compgen.report import abstractions, calibration, errors, ladder, subtasks
from compgen.report.measures import Measures
from compgen.report.tally import Tally
from compgen.study.run import Row
from generator.digits.subtasks import Naming
from generator.problem import is_for_training
from generator.seeding import digest

_BROWSED_IN_ALL, _MOST_BROWSED, _FEWEST_BROWSED = 24_000, 1000, 10  # rows of a report, and of one run's split


class Digest:
    def __init__(self, predictions: Path, study: dict[str, Any], splits_in_report: int) -> None:
        self.measures: dict[str, Measures] = defaultdict(Measures)
        self.slots = abstractions.SlotCounts()
        self.verdicts: dict[str, NDArray[np.bool_]] = {}  # these two are of the splits that are not for training
        self.fingerprints: dict[str, str] = {}
        self.browsed: dict[str, list[Row]] = {}
        self._diagnostics = study.get("diagnostics", ())
        self._naming: Naming = "later" if study["data"].get("naming") == "later" else "card"
        self._browsed_rows = min(max(_BROWSED_IN_ALL // splits_in_report, _FEWEST_BROWSED), _MOST_BROWSED)
        self.tally = Tally(self._read(predictions))

    def _read(self, path: Path) -> Iterator[Row]:
        with path.open(encoding="utf-8", newline="\n") as file:
            for split, group in groupby(map(json.JSONDecoder().decode, file), itemgetter("split")):
                rows = list(group)
                self._keep_for_browsing(split, rows)
                if not is_for_training(split):
                    self._measure(split, rows)
                yield from rows

    def _keep_for_browsing(self, split: str, rows: list[Row]) -> None:
        """Evenly spaced, and so the same for every run; and some of the rarer verdict, which a sample would miss."""
        step = math.ceil(len(rows) / self._browsed_rows)
        is_rare = 2 * sum(map(itemgetter("correct"), rows)) < len(rows)
        rare = [place for place, row in enumerate(rows) if row["correct"] == is_rare]
        rare = rare[:: math.ceil(4 * len(rare) / self._browsed_rows) or 1]
        self.browsed[split] = [rows[place] for place in sorted({*range(0, len(rows), step), *rare})]

    def _measure(self, split: str, rows: list[Row]) -> None:
        self.verdicts[split] = np.array(list(map(itemgetter("correct"), rows)), dtype=bool)
        self.fingerprints[split] = digest(list(map(itemgetter("input", "target"), rows)))
        errors.measure(split, rows, self.measures[errors.FAMILY])
        calibration.measure(split, rows, self.measures[calibration.FAMILY])
        if ladder.FAMILY in self._diagnostics:
            ladder.measure(split, rows, self.measures[ladder.FAMILY])
        if subtasks.FAMILY in self._diagnostics:
            subtasks.measure(split, rows, self.measures[subtasks.FAMILY], self._naming)
        if "slots" in rows[0]:
            abstractions.measure(split, rows, self.measures[abstractions.FAMILY])
            self.slots.add(split, rows, self._naming)
