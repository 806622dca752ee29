"""`export`: a study's data, for other tools."""

from pathlib import Path
from tempfile import TemporaryDirectory

from compgen.config.load import StudySource, load_study
from compgen.config.overrides import Overrides
from compgen.config.recipe import Recipe
from compgen.config.study import Study
from compgen.external.api.config import ApiConfig
from compgen.external.export import batch_files, lm_eval_files, parallel_files, tsv_files
from compgen.external.planning import external_run
from compgen.store.study_folder import StudyFolder
from compgen.study.data import common_part, single_task
from generator.common.errors import InputError, suggest
from generator.export import check_kind, export_splits, write_files
from generator.formats import Format
from generator.splits import SplitSet

_FOR_PEERS = ("tsv", "parallel", "lm-eval", "batch")
_PLACEHOLDER = "MODEL"


def export(
    study: StudySource,
    out: str | Path,
    *,
    kind: str,
    overrides: Overrides = (),
    stop: str = "",
    model: str | None = None,
) -> list[str]:
    """Write a study's splits for other tools.

    Args:
        study: a path, a bundled name or a mapping.
        out: the folder to write to. No file in it is overwritten.
        kind: "parquet", "csv" or "jsonl", which hold the facts too; or, with the text of the study's
            format, "prompt-completion", "tsv", "parallel", "lm-eval" or "batch".
        overrides: changes to the study, as for `run_study`.
        stop: for "prompt-completion", the text that ends each completion.
        model: for "batch", a served model of the study, or the service's name for a model.

    Returns:
        Any warnings.
    """
    check_kind(kind, _FOR_PEERS)
    StudyFolder(out).require_outside_archives()
    if stop and kind != "prompt-completion":
        raise InputError("--stop ends a completion, so it needs --as prompt-completion")
    if model and kind != "batch":
        raise InputError("--model goes into a batch's requests, so it needs --as batch")
    loaded = load_study(study, overrides)
    out = Path(out)
    warnings = []
    form = common_part(loaded, "format")
    if kind == "batch":
        recipe, seed = _served_model(loaded, model)
        if getattr(recipe.model, "model", None) == _PLACEHOLDER:
            warnings.append(f"the requests ask for the model {_PLACEHOLDER!r}; give its real name with --model")
        if recipe.format != form:
            raise InputError(
                f"the requests would be in the format {recipe.format.part_name!r}, but `score` reads the study's; "
                "make it the study's `format`, or give the same --set format=NAME to both commands"
            )
    elif kind in ("prompt-completion", *_FOR_PEERS):
        form = _single_format(loaded)
    with single_task(loaded) as task, TemporaryDirectory() as staging:
        splits = SplitSet.write(task, Path(staging), loaded.extra_splits_of(task))
        if kind not in _FOR_PEERS:
            return export_splits(splits, out, kind, loaded.config.name, form, stop, task)
        if kind in ("lm-eval", "batch") and not splits.held_out:
            raise InputError("the data has no held-out split to ask; add one, such as test")
        if kind == "tsv":
            files = tsv_files(splits, form)
        elif kind == "parallel":
            files = parallel_files(splits, form)
        elif kind == "lm-eval":
            files = lm_eval_files(splits, form, common_part(loaded, "decoder").shots, out)
        else:
            files = batch_files(splits, external_run("batch", recipe, seed, splits))
        write_files(files, out)
        return splits.warnings() + warnings


def _single_format(study: Study) -> Format:
    formats = [arm.recipe.format for arm in study.arms] or [common_part(study, "format")]
    if several := [form.part_name for form in formats if form.has_own_examples]:
        raise InputError(
            f"the format {several[0]!r} has no single prompt and completion for a row; "
            "leave out the model that uses it, with --set models.NAME=null"
        )
    if any(form != formats[0] for form in formats):
        raise InputError("the study's models use different formats; choose one with --set format=NAME")
    return formats[0]


def _served_model(study: Study, name: str | None) -> tuple[Recipe, int]:
    """The recipe whose requests make the batch, and the seed that draws its examples."""
    served = [arm for arm in study.arms if isinstance(arm.recipe.model, ApiConfig)]
    chosen = [arm for arm in served if name in (None, arm.model)]
    if len(chosen) > 1:
        hint = suggest("", dict.fromkeys(arm.model for arm in served))
        raise InputError(f"a batch is of one model; name it with --model, and drop any sweep. {hint}")
    if chosen:
        return chosen[0].recipe, chosen[0].seeds[0]
    config = {role: common_part(study, role).resolved() for role in ("format", "decoder", "scorer")}
    # A batch file holds no address.
    config["model"] = {"arch": "api", "url": "http://localhost/v1", "model": name or _PLACEHOLDER}
    return Recipe.parse(config), study.config.seeds[0]
