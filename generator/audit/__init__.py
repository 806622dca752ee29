"""What is in a set of splits, and what is wrong with them."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from generator.audit.findings import findings_for
from generator.audit.profile import Profile
from generator.common.errors import InputError
from generator.formats.base import DigitOrder
from generator.problem import TRAIN, Problem, is_for_training
from generator.readers import read_problems
from generator.readers.columns import Columns
from generator.readers.own_formats import USUAL_ORDER, digit_order
from generator.splits import SplitSet
from generator.tokens import guess_tokens


def audit(files: Sequence[str | Path], columns: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Say what is in some data files, and what is wrong with them.

    Args:
        files: the files. The first is the training split, which the others are compared with.
        columns: the `input` and `output` columns, if they have no usual name.

    Returns:
        Under "files", the figures for each file, with None for a check that could not run. Under "findings",
        what was found, each with its `severity`, `file` and `message`.
    """
    paths = [files] if isinstance(files, str | Path) else files
    if not paths:
        raise InputError("give at least one file; the first is the training split")
    auditor = _Auditor()
    for path in paths:
        file = read_problems(path, Columns.parse(columns or {}, ("columns",)))
        auditor.add(str(path), file.problems, guess_tokens(file.problems), digit_order(file.problems), file.notes)
    if len(paths) == 1:
        auditor.note_nothing_to_compare()
    return auditor.result


def audit_splits(splits: SplitSet) -> dict[str, Any]:
    auditor = _Auditor()
    for name in sorted(splits.hashes, key=lambda name: (name != TRAIN, not is_for_training(name))):
        problems = splits.problems(name)
        is_read = splits.manifest["data"].get("task") == "files"
        order = digit_order(splits.problems(name)) if is_read else USUAL_ORDER
        auditor.add(name, problems, splits.tokens, order, [], not is_for_training(name), splits.draws(name) > 1)
    return auditor.result


class _Auditor:
    def __init__(self) -> None:
        self.training: list[Profile] = []  # the first is the one that shifts are measured from
        self.held_out: list[Profile] = []
        self.result: dict[str, Any] = {"files": [], "findings": []}

    def add(
        self,
        name: str,
        problems: Iterable[Problem],
        unit: str,
        order: DigitOrder,
        notes: list[str],
        is_held_out: bool = True,
        has_draws: bool = False,
    ) -> None:
        train = self.training[0] if self.training and is_held_out else None
        profile = Profile(name, train.unit if train else unit, train, order)
        for problem in problems:
            profile.add(problem)
        self.result["files"].append(profile.figures())
        found = findings_for(profile, self.held_out, self.training[1:], notes)
        # Independent draws share rows by design.
        self.result["findings"] += [each for each in found if not (has_draws and each["kind"] == "repeats")]
        (self.held_out if train else self.training).append(profile)

    def note_nothing_to_compare(self) -> None:
        (file,) = self.result["files"]
        file |= dict.fromkeys(("in_train", "in_train_commuted", "out_of_distribution", "memorised_steps"))
        file |= dict.fromkeys(("unseen_input_lengths", "unseen_answer_lengths"))
        message = "overlap and shifts were not checked, as there is only one file; give the other splits after it"
        finding = {"file": file["path"], "severity": "note", "kind": "not_checked", "count": 0, "message": message}
        self.result["findings"].append(finding)
