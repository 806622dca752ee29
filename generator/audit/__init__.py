"""What is in a set of splits, and what is wrong with them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from generator.audit.findings import findings_for
from generator.audit.profile import Profile
from generator.common.errors import InputError
from generator.formats.base import DigitOrder
from generator.problem import TRAIN, is_for_training
from generator.readers import read_problems, stream_arithmetic
from generator.readers.answers import USUAL_ORDER, digit_order
from generator.readers.columns import Columns
from generator.splits import SplitSet
from generator.tokens import CHARACTERS, guess_tokens


def audit(
    files: Sequence[str | Path], columns: Mapping[str, Any] | None = None, *, arithmetic: bool = True
) -> dict[str, Any]:
    """Say what is in some data files, and what is wrong with them.

    Args:
        files: the files. The first is the training split, which the others are compared with.
        columns: the `input` and `output` columns, if they have no usual name.
        arithmetic: False says that the rows are not ordinary arithmetic, so that their answers are not checked.

    Returns:
        Under "files", the figures for each file, with None for a check that could not run. Under "findings",
        what was found, each with its `severity`, `file` and `message`.
    """
    paths = [files] if isinstance(files, str | Path) else files
    if not paths:
        raise InputError("give at least one file; the first is the training split")
    auditor = _Auditor(has_held_out=len(paths) > 1, arithmetic=arithmetic)
    for path in paths:
        auditor.add(*_read(path, Columns.from_values(columns or {}, ("columns",)), auditor))
    if len(paths) == 1:
        auditor.note_nothing_to_compare()
    return auditor.result


def audit_splits(splits: SplitSet) -> dict[str, Any]:
    auditor = _Auditor(has_held_out=bool(splits.held_out), arithmetic=splits.is_arithmetic)
    for name in sorted(splits.hashes, key=lambda name: (name != TRAIN, not is_for_training(name))):
        is_read = splits.manifest["data"].get("task") == "files"
        order = digit_order(splits.problems(name)) if is_read else USUAL_ORDER
        profile = auditor.new_profile(name, splits.tokens, order, is_held_out=not is_for_training(name))
        for problem in splits.problems(name):
            profile.add(problem)
        may_repeat = splits.draws(name) > 1 or splits.manifest["splits"][name].get("may_repeat", False)
        auditor.add(profile, [], may_repeat)
    return auditor.result


def _read(path: str | Path, columns: Columns, auditor: "_Auditor") -> tuple[Profile, list[str]]:
    """Return a file's profile and the reader's notes. Plain arithmetic is counted as it is read, and parsed once."""
    profile = auditor.new_profile(str(path), CHARACTERS, USUAL_ORDER)
    notes = stream_arithmetic(path, columns, profile.add) if auditor.arithmetic else None
    if notes is not None:
        return profile, notes
    del profile  # it may be large
    file = read_problems(path, columns, arithmetic=auditor.arithmetic)
    profile = auditor.new_profile(str(path), guess_tokens(file.problems), digit_order(file.problems))
    for problem in file.problems:
        profile.add(problem)
    return profile, file.notes


class _Auditor:
    def __init__(self, has_held_out: bool, arithmetic: bool) -> None:
        self.arithmetic = arithmetic
        self.has_held_out = has_held_out
        self.training: list[Profile] = []  # the first is the one that shifts are measured from
        self.held_out: list[Profile] = []
        self.result: dict[str, Any] = {"files": [], "findings": []}

    def new_profile(self, name: str, unit: str, order: DigitOrder, is_held_out: bool = True) -> Profile:
        """Return an empty profile for the next split, to be filled and then passed to `add`."""
        if self.training and is_held_out:
            return Profile(name, self.training[0].unit, self.training[0], order, arithmetic=self.arithmetic)
        is_compared = self.has_held_out and not self.training
        return Profile(name, unit, None, order, is_compared, self.arithmetic)

    def add(self, profile: Profile, notes: list[str], may_repeat: bool = False) -> None:
        """Put a split's figures and findings in the result."""
        self.result["files"].append(profile.figures())
        found = findings_for(profile, self.held_out, self.training[1:], notes)
        # Independent draws share rows by design, and some tasks have too few short rows not to repeat them.
        self.result["findings"] += [each for each in found if not (may_repeat and each["kind"] == "repeats")]
        (self.held_out if profile.train else self.training).append(profile)

    def note_nothing_to_compare(self) -> None:
        (file,) = self.result["files"]
        file |= dict.fromkeys(("in_train", "in_train_commuted", "out_of_distribution", "memorised_steps"))
        file |= dict.fromkeys(("unseen_input_lengths", "unseen_answer_lengths"))
        message = "overlap and shifts were not checked, as there is only one file; give the other splits after it"
        finding = {"file": file["path"], "severity": "note", "kind": "not_checked", "count": 0, "message": message}
        self.result["findings"].append(finding)
