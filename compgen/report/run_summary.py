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

from compgen.metrics.diagnostic import Diagnostic
from compgen.metrics.measures import Measures, Row
from compgen.metrics.size_facts import with_size_facts
from compgen.metrics.slices import SliceCounts
from generator.common.seeding import stable_hash
from generator.problem import is_unseen

# rows of a report, and of one run's split
_BROWSED_IN_ALL = 24_000
_MOST_BROWSED = 1000
_FEWEST_BROWSED = 10


class RunSummary:
    """One run's slices and measures. `study` is resolved, and `unit` is what the lengths of its data count."""

    def __init__(
        self, predictions: Path, diagnostics: list[Diagnostic], study: dict[str, Any], unit: str, splits_in_report: int
    ) -> None:
        self.measures: dict[str, Measures] = defaultdict(Measures)  # by diagnostic
        self.verdicts: dict[str, NDArray[np.bool_]] = {}  # these two are of the splits that are not for training
        self.fingerprints: dict[str, str] = {}
        self.browsed: dict[str, list[Row]] = {}
        self.diagnostics = diagnostics
        self._data = study["data"]
        self._unit = unit
        self._browsed_rows = min(max(_BROWSED_IN_ALL // splits_in_report, _FEWEST_BROWSED), _MOST_BROWSED)
        self.slice_counts = SliceCounts(self._read(predictions), list(map(tuple, study.get("heat_maps", ()))))

    def _read(self, path: Path) -> Iterator[Row]:
        with path.open(encoding="utf-8", newline="\n") as file:
            for split, group in groupby(map(json.JSONDecoder().decode, file), itemgetter("split")):
                rows = [row | {"facts": with_size_facts(row, self._unit)} for row in group]
                self._keep_for_browsing(split, rows)
                if is_unseen(split):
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
        self.fingerprints[split] = stable_hash(list(map(itemgetter("input", "target"), rows)))
        for diagnostic in self.diagnostics:
            diagnostic.measure(split, rows, self.measures[diagnostic.part_name], self._data)
