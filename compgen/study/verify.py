"""`verify`: check files against their hashes, and a study's tables against its predictions."""

import csv
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

from compgen.config.study import INPUTS, annotated
from compgen.config.tuning import setting_of
from compgen.config.yaml_reader import parse_yaml, read_yaml
from compgen.metrics.scorers import SCORERS
from compgen.migrate import upgrade_written_files
from compgen.store.run_folder import HISTORY, PREDICTIONS, RECORD, WEIGHTS, RunFolder, best_of
from compgen.store.study_folder import INDEX, REPORT, RUNS, STUDY, TABLES, WRITTEN, Index, IndexedRun, StudyFolder
from generator.common import storage
from generator.common.errors import InputError, excerpt
from generator.common.registry import is_built_in
from generator.common.storage import CHECKSUMS, FileCheck, find_fault, read_record
from generator.common.user_code import file_hash
from generator.problem import Problem, is_for_training
from generator.splits import SplitSet

_WORDS = re.compile(r"(?:[\w.+-]|(?<=\d),(?=\d{3}))+")
_DIFFERENCES_SHOWN = 3


def verify(checksums: Path | str = CHECKSUMS, root: Path | str | None = None) -> list[FileCheck]:
    """Check files against a list of SHA-256 hashes, or check a study's output folder or an unpacked bundle.

    In a study, the predictions are also checked against the data, and every table is computed again from them.
    Nothing is written, and no code in the folder is run.

    Args:
        checksums: the list, a folder that has a CHECKSUMS.txt, or the study's folder.
        root: the folder at which the listed names start. By default it is the list's own or, if no listed file
            is there, the current folder, as for `sha256sum -c`.

    Returns:
        For each file, its `name` and its `fault`, which is None if it is as it should be.
    """
    path = Path(checksums)
    folder = StudyFolder(path.parent if path.name == CHECKSUMS else path)
    if root is not None or not folder.has_index():
        return storage.verify(checksums, root)
    faults: dict[str, list[str]] = defaultdict(list)
    for name, fault in _study_faults(folder):
        faults[name] += [fault] if fault and fault not in faults[name] else []
    return [FileCheck(name, "; ".join(found) or None) for name, found in faults.items()]


def _study_faults(folder: StudyFolder) -> Iterator[tuple[str, str | None]]:
    if (folder.path / CHECKSUMS).exists():
        for check in storage.verify(folder.path, folder.path):
            yield check.name, check.fault
    elif (folder.path / WRITTEN).exists():
        for name, digest in upgrade_written_files(read_record(folder.path / WRITTEN, "files")).items():
            if digest:
                yield name, find_fault(folder.path, name, digest)
    try:
        index = folder.read_index()
        for home, dataset in index.datasets.items():
            for check in storage.verify(folder.path / home, folder.path / home):
                yield f"{home}/{check.name}", check.fault
            for split, digest in dataset["splits"].items():
                yield f"{home}/{split}.jsonl", find_fault(folder.path / home, f"{split}.jsonl", digest)
        for entry in (*index.trials, *index.runs):
            yield from _run_faults(folder, entry, entry in index.trials)
            yield from _code_faults(folder, index, entry)
        yield INDEX, _fault_of_choices(folder, index)
        is_bundle = (folder.path / CHECKSUMS).exists()
        if is_bundle and read_yaml(folder.path / STUDY).values != parse_yaml(annotated(index.study), INDEX).values:
            yield STUDY, "DIFFERS (it is not the study that these runs were made from)"
        yield from _report_faults(folder)
    except (InputError, ValueError, LookupError, TypeError, OSError) as error:
        yield INDEX, f"UNCHECKED (the study cannot be read in full: {error})"


def _run_faults(folder: StudyFolder, entry: IndexedRun, is_trial: bool) -> Iterator[tuple[str, str | None]]:
    run = folder.run_folder(entry.run)
    record = run.read()
    place = f"{RUNS}/{entry.run}"
    if record.status != "finished":
        yield place, None if is_trial and record.has_diverged else f"UNFINISHED (it is {record.status})"
        return
    for role, settings in record.identity.get("settings", {}).items():
        for key, value in settings.items():
            stated = record.config.get(role, {}).get(key, value)
            if isinstance(value, int | float) and stated != value:
                yield f"{place}/{RECORD}", f"WRONG (it gives {key} as {stated}, but the run was made with {value})"
    for name, digest in record.files.items():
        if name not in WEIGHTS.values() or (run.path / name).exists():  # results can be shared without them
            yield f"{place}/{name}", find_fault(run.path, name, digest)
    if not run.damaged_files(record, (HISTORY, PREDICTIONS)):
        yield f"{place}/{PREDICTIONS}", _fault_of_predictions(run, SplitSet(folder.path / entry.dataset))


def _code_faults(folder: StudyFolder, index: Index, entry: IndexedRun) -> Iterator[tuple[str, str | None]]:
    """Compare the copies of the plugins with the hashes that a run recorded of its code."""
    code = folder.run_folder(entry.run).read().code
    recorded = [tuple(file) for parts in code.values() for files in parts.values() for file in files]
    versions = {
        Path(*Path(path).parts[:2]) for path in index.study.get("plugins", ()) if path.startswith(f"./{INPUTS}/")
    }
    copies = [file for version in sorted(versions) for file in (folder.path / version).rglob("*.py")]
    for name, digest in recorded:
        named = [file for file in copies if file.name == Path(name).name]
        if named:
            fault = None if digest in map(file_hash, named) else "CHANGED (it is not the code that made the runs)"
            yield named[0].relative_to(folder.path).as_posix(), fault


def _fault_of_predictions(run: RunFolder, splits: SplitSet) -> str | None:
    """Whether they answer the data's own rows, and have the verdicts that a built-in scorer gives."""
    record = run.read()
    kind = SCORERS.parts.get(record.config["scorer"]["name"])
    scorer = SCORERS.parse(record.config["scorer"]) if kind and is_built_in(kind) else None
    by_split = defaultdict(list)
    with (run.path / PREDICTIONS).open(encoding="utf-8", newline="\n") as file:
        for number, row in enumerate(map(json.loads, file), 1):
            by_split[row["split"]].append(row)
            problem = Problem(row["input"], row["target"], row["facts"])
            answer = row["prediction"]
            if scorer and row["correct"] != (answer is not None and bool(scorer.is_correct(answer, problem))):
                return f"WRONG (line {number} marks {answer!r} as {'right' if row['correct'] else 'wrong'})"
    for split, rows in by_split.items():
        if is_for_training(split):
            continue
        # A language model is judged on the final part of a worked answer.
        keys = ["input"] if record.external or record.found_by else ["input", "target"]
        scored = [tuple(row[key] for key in keys) for row in rows]
        true = [(problem.input, problem.answer)[: len(keys)] for problem in splits.problems(split)]
        if not (set(scored) <= set(true) if split in record.sampled else scored == true):
            return f"WRONG (its rows of {split} are not those of the data)"
    return None


def _fault_of_choices(folder: StudyFolder, index: Index) -> str | None:
    searches = defaultdict(list)
    for trial in index.trials:
        if trial.tuned:
            searches[trial.arm].append(trial)
    for arm, trials in searches.items():
        best = best_of([folder.run_folder(trial.run).validation_score() for trial in trials])
        chosen = [
            entry for entry in (*trials, *index.runs) if entry.arm == arm and (entry.is_chosen or entry not in trials)
        ]
        if any(best is None or _settings(folder, entry) != _settings(folder, trials[best]) for entry in chosen):
            return f"WRONG ({arm} does not have the settings of its best trial)"
    return None


def _settings(folder: StudyFolder, entry: IndexedRun) -> list[Any]:
    """The values that a run is listed with, and those that its own record has for the same keys."""
    config = folder.run_folder(entry.run).read().config
    values = []
    for key in entry.tuned:
        role, _, name = setting_of(key, entry.model).rpartition(".")
        values.append(config.get(role or "model", {}).get(name))
    return [entry.tuned, values]


def _report_faults(folder: StudyFolder) -> Iterator[tuple[str, str | None]]:
    from compgen.report.build import computed_files
    from compgen.report.results import StudyResults

    results = StudyResults.read(folder)
    if results.unfinished:
        yield TABLES, f"UNCHECKED ({next(iter(results.unfinished))} is {next(iter(results.unfinished.values()))})"
        return
    computed = computed_files(results)
    for name, text in computed.items():
        path = folder.path / name
        if not path.is_file():
            yield name, "MISSING (the predictions give this file)"
            continue
        stored = path.read_bytes().decode("utf-8-sig", "replace")
        differences = list(_differences(stored, text, path.suffix, has_same_notes=not results.skipped))
        shown = "; ".join(differences[:_DIFFERENCES_SHOWN]) + ("; ..." if differences[_DIFFERENCES_SHOWN:] else "")
        yield name, f"DIFFERS ({shown})" if differences else None
    for path in sorted(folder.path.glob(f"{TABLES}/*")):
        if f"{TABLES}/{path.name}" not in computed and not results.skipped:
            yield f"{TABLES}/{path.name}", "UNKNOWN (the predictions give no such table)"
    if not (folder.path / REPORT).is_file():
        yield REPORT, "MISSING (`report` makes it again)"


def _differences(stored: str, computed: str, suffix: str, has_same_notes: bool) -> Iterator[str]:
    """Notes are passed over if a plugin's diagnostic is not loaded, since they would say that."""

    def lines_of(text: str) -> list[tuple[int, Any]]:
        if suffix == ".csv":
            return list(enumerate(csv.reader(text.splitlines()), 1))
        lines = enumerate(text.splitlines(), 1)
        return [(number, [line]) for number, line in lines if has_same_notes or not line.startswith(("% ", "- "))]

    for (number, found), (_, expected) in zip_longest(lines_of(stored), lines_of(computed), fillvalue=(0, [])):
        if found == expected:
            continue
        words = _WORDS.findall(" ".join(found)), _WORDS.findall(" ".join(expected))
        for one, other in zip_longest(*words, fillvalue=""):
            if not _is_same(one, other, suffix):
                place = f"line {number}" if number else "its end"
                yield f"{place} has {excerpt(one)} where the predictions give {excerpt(other)}"
                break


def _is_same(found: str, expected: str, suffix: str) -> bool:
    """Another processor may round a CSV file's last digits otherwise."""
    if found != expected and suffix == ".csv":
        with suppress(ValueError):
            return math.isclose(float(found), float(expected), rel_tol=1e-9, abs_tol=1e-15)
    return found == expected
