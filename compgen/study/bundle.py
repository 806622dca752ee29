"""`bundle`: a study's folder as an anonymous supplement."""

import json
import re
import shutil
import sys
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import compgen
from compgen.config.plugins import load_plugins
from compgen.config.study import INPUTS, annotated
from compgen.report.build import write_report
from compgen.report.results import StudyResults
from compgen.store.run_folder import ANALYSIS, HISTORY, PREDICTIONS, WEIGHTS
from compgen.store.study_folder import WRITTEN, Index, StudyFolder
from compgen.study.verify import verify
from generator.common.errors import InputError, listed
from generator.common.paths import short_names, with_texts_replaced
from generator.common.storage import CHECKSUMS, atomic_file, sha256_of, write_checksums, write_file
from generator.common.user_code import packages_imported_by

_STORED_PATH = re.compile(r"(\.|\.\.|~)/[^\n]+")
_OF_THE_AUTHORS_SETUP = ("slurm", "track")
_EXTRAS = {"api": "openai", "pretrained": "transformers"}  # by the architecture that needs each
_README = """# {name}

A study made with compgen {version}. `report.html` has its results. With compgen and `requirements.txt` installed:

    python -m compgen verify .                        # checks every file and table, and runs none of the code here
    python -m compgen run study.yaml --out again      # trains it all again, and runs the plugins in inputs/

The splits are in data/. The study reads them from there if the files that it names are not here.
"""


def bundle(
    out: str | Path, file: str | Path, *, weights: bool = False, plugins: Iterable[str | Path] = ()
) -> list[str]:
    """Write a finished study as a ZIP file for a reviewer, with no path of its author's.

    It holds the study, its plugins, data, predictions, tuning trials, report and pinned requirements.

    Args:
        out: the study's output folder, which does not change.
        file: the ZIP file to write, which must not exist.
        weights: whether to add the weights that each run was scored with.
        plugins: the files that define the study's own diagnostics.

    Returns:
        Any warnings.
    """
    folder = StudyFolder(out)
    if Path(file).exists():
        raise InputError(f"{file} exists already; delete it, or choose another --out")
    load_plugins(plugins)
    results = StudyResults.read(folder)
    index = folder.read_index()
    for run, state in results.unfinished.items():
        raise InputError(f"{run} is {state}. Finish the study, or leave that model or seed out of it")
    for name, reason in results.skipped.items():
        raise InputError(f"the diagnostic {name!r} cannot be reported, as {reason}")
    outside = {path for path in _paths_in(index.study) if not path.startswith(f"./{INPUTS}/")}
    if outside & set(index.study.get("plugins", ())):
        raise InputError(f"{out} has no copy of its plugins; run its study again, which trains nothing")
    names = {path: f"./{name}" for path, name in short_names(outside).items()}
    with TemporaryDirectory() as scratch:
        copy = StudyFolder(Path(scratch, "supplement"))
        _copy_study(folder, copy, index, names)
        for entry in (*index.trials, *index.runs):
            _copy_run(folder, copy, entry.run, names, weights and entry not in index.trials)
        write_report(StudyResults.read(copy), copy)
        (copy.path / WRITTEN).unlink()
        write_file(copy.path / "requirements.txt", _requirements(results, copy.path / INPUTS))
        write_file(copy.path / "README.md", _README.format(name=index.study["name"], version=compgen.__version__))
        files = sorted(path for path in copy.path.rglob("*") if path.is_file())
        _require_anonymous(files, copy.path, folder.path)
        write_checksums(copy.path, {path.relative_to(copy.path).as_posix(): sha256_of(path) for path in files})
        for check in verify(copy.path):
            if check.fault:
                raise InputError(f"in {out}, {check}. Restore that file, or run the study again")
        _write_zip([*files, copy.path / CHECKSUMS], copy.path, Path(file))
    left_out = sorted(outside - _paths_in([index.study["data"], index.study["sweep"]]))
    return [f"{listed(left_out)} is not in the bundle, and repeating the study needs it"] if left_out else []


def _paths_in(value: Any) -> set[str]:
    if isinstance(value, dict | list):
        return {path for item in (value.values() if isinstance(value, dict) else value) for path in _paths_in(item)}
    return {value} if isinstance(value, str) and _STORED_PATH.fullmatch(value) else set()


def _copy_study(folder: StudyFolder, copy: StudyFolder, index: Index, names: dict[str, str]) -> None:
    """Of inputs/, only the versions that the study now names are taken."""
    kept = {key: value for key, value in index.study.items() if key not in _OF_THE_AUTHORS_SETUP}
    study = with_texts_replaced(kept, names)
    copy.write_index(replace(index, study=study))
    copy.write_study(annotated(study))
    versions = {"/".join(Path(path).parts[:2]) for path in _paths_in(index.study) - names.keys()}
    for place in (*index.datasets, *versions):
        shutil.copytree(folder.path / place, copy.path / place, ignore=shutil.ignore_patterns("__pycache__", ".*"))


def _copy_run(folder: StudyFolder, copy: StudyFolder, name: str, names: dict[str, str], weights: bool) -> None:
    source = folder.run_folder(name)
    target = copy.run_folder(name)
    record = source.read()
    target.write(record.updated(**with_texts_replaced(record.model_dump(include={"config", "fresh_from"}), names)))
    for file in (HISTORY, PREDICTIONS, *(WEIGHTS.values() if weights and record.has_weights else ())):
        if (source.path / file).exists() or not record.has_diverged:
            shutil.copyfile(source.path / file, target.path / file)
    if (source.path / ANALYSIS).is_dir():
        shutil.copytree(source.path / ANALYSIS, target.path / ANALYSIS, dirs_exist_ok=True)


def _requirements(results: StudyResults, inputs: Path) -> str:
    """Pin compgen's requirements and what the plugins import, as they are installed or as the runs recorded them."""
    wanted = {re.split(r"[^\w.-]", line)[0] for line in metadata.requires("compgen") or () if "extra ==" not in line}
    wanted |= {_EXTRAS[entry.architecture] for entry in results.index.runs if entry.architecture in _EXTRAS}
    modules = {name.partition(".")[0] for name in results.index.study.get("plugins", ())}
    modules |= {package for file in inputs.rglob("*.py") for package in packages_imported_by(file)}
    distributions = metadata.packages_distributions()
    wanted |= {name for module in modules - sys.stdlib_module_names for name in distributions.get(module, ())}
    installed = {each.name.lower(): each.version for each in metadata.distributions()}
    versions = installed | {name: version for run in results.finished for name, version in run.record.versions.items()}
    names = sorted({name.lower() for name in wanted} & versions.keys() - {"compgen"})
    lines = [f"# Install compgen {compgen.__version__} beside these. The runs used Python {versions['python']}."]
    return "\n".join([*lines, *(f"{name}=={versions[name].partition('+')[0]}" for name in names), ""])


def _require_anonymous(files: list[Path], root: Path, original: Path) -> None:
    """A plugin's own text, or a description, may name the author's folders."""
    places = {place for place in (Path.home(), Path.cwd(), original.resolve().parent) if place.name}
    spellings = {text for place in places for text in (f"{place}/", json.dumps(f"{place}/")[1:-1])}
    pattern = re.compile(rb"(?<![\w./+-])(" + b"|".join(re.escape(text.encode()) for text in spellings) + rb")")
    for path in files:
        found = spellings and path.suffix != ".safetensors" and pattern.search(path.read_bytes())
        if found:
            raise InputError(
                f"{path.relative_to(root)} holds your path {found[0].decode()}, so the bundle would not be anonymous; "
                "take it out of the study or the plugin, and run the study again"
            )


def _write_zip(files: list[Path], root: Path, file: Path) -> None:
    """Entries get no time or owner."""
    with atomic_file(file) as content, zipfile.ZipFile(content, "w") as archive:
        for path in files:
            entry = zipfile.ZipInfo(path.relative_to(root).as_posix())
            entry.compress_type = zipfile.ZIP_DEFLATED
            entry.external_attr = 0o644 << 16
            with path.open("rb") as source, archive.open(entry, "w", force_zip64=True) as target:
                shutil.copyfileobj(source, target)
