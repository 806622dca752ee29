"""What is in a set of splits, and what is wrong with them."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from generator.audit.findings import findings_for
from generator.audit.profile import Profile
from generator.errors import InputError
from generator.problem import Problem
from generator.readers import read_problems
from generator.readers.columns import Columns
from generator.splits import SplitSet
from generator.tasks.files import guess_tokens


def audit(files: Sequence[str | Path], columns: Mapping[str, str | None] | None = None) -> dict[str, Any]:
    """{"files": [figures for each], "findings": [...]}. The first file is the training split."""
    paths = [files] if isinstance(files, str | Path) else files
    if not paths:
        raise InputError("give at least one file; the first is the training split")
    auditor = _Auditor()
    for path in paths:
        file = read_problems(path, Columns.parse(columns or {}, ("columns",)))
        auditor.add(str(path), file.problems, guess_tokens(file.problems), file.notes)
    return auditor.result


def audit_splits(splits: SplitSet) -> dict[str, Any]:
    auditor = _Auditor()
    for name in sorted(splits.hashes, key=lambda name: name != "train"):
        auditor.add(name, splits.problems(name), splits.tokens, [], is_held_out=name not in splits.for_training)
    return auditor.result


class _Auditor:
    def __init__(self) -> None:
        self.profiles: list[Profile] = []
        self.result: dict[str, Any] = {"files": [], "findings": []}

    def add(
        self, name: str, problems: Iterable[Problem], unit: str, notes: list[str], is_held_out: bool = True
    ) -> None:
        train = self.profiles[0] if self.profiles and is_held_out else None
        profile = Profile(name, train.unit if train else unit, train)
        for problem in problems:
            profile.add(problem)
        self.result["files"].append(profile.figures())
        self.result["findings"] += findings_for(profile, self.profiles[1:], notes)
        if is_held_out or not self.profiles:
            self.profiles.append(profile)
