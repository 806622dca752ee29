"""`export`: a study's data, as flat tables with a dataset card or as other tools take it."""

from pathlib import Path
from tempfile import TemporaryDirectory

from compgen.config.load import StudySource, load_study
from compgen.config.overrides import Overrides
from compgen.config.study import Study
from compgen.models.architecture import LanguageModel
from compgen.recipe import Recipe
from compgen.sources.base import external_run
from compgen.sources.server import ApiConfig
from compgen.store.study_folder import StudyFolder
from compgen.study.data import common_part, tasks_by_folder
from compgen.study.export_peers import BATCH_FILE, batch_files, lm_eval_files, parallel_files, tsv_files
from compgen.study.export_tables import SUFFIXES, export_splits, write_files
from generator.common.errors import InputError, suggest
from generator.formats import Format
from generator.formats.base import Aligned
from generator.splits import SplitSet

_FOR_PEERS = ("tsv", "parallel", "lm-eval", "batch")
_KINDS = (*SUFFIXES, *_FOR_PEERS)
_PLACEHOLDER = "MODEL"
_BATCH_LIMIT = 50_000  # requests in one file, at OpenAI


def export(
    study: StudySource,
    out: str | Path,
    *,
    kind: str,
    overrides: Overrides = (),
    limit: int | None = None,
    stop: str = "",
    model: str | None = None,
) -> list[str]:
    """Write a study's splits for other tools.

    Args:
        study: a path, a bundled name or a mapping.
        out: the folder to write to. No file in it is overwritten. A sweep over `data.kind` gets a subfolder for each.
        kind: "parquet", "csv" or "jsonl", which hold the facts too; or, with the text of the study's
            format, "prompt-completion", "tsv", "parallel", "lm-eval" or "batch".
        overrides: changes to the study, as for `run_study`.
        limit: write only this many rows of each held-out split. Give `score` the same.
        stop: for "prompt-completion", the text that ends each completion.
        model: for "batch" and "lm-eval", the study's model whose prompts and decoder to use. For "batch", it may
            instead be the service's name for a model.

    Returns:
        Any warnings.
    """
    if kind not in _KINDS:
        raise InputError(f"cannot export as {kind!r}. {suggest(kind, _KINDS)}")
    StudyFolder(out).require_outside_archives()
    if stop and kind != "prompt-completion":
        raise InputError("--stop ends a completion, so it needs --as prompt-completion")
    if model and kind not in ("batch", "lm-eval"):
        raise InputError("--model says how a model is prompted, so it needs --as batch or --as lm-eval")
    loaded = load_study(study, overrides, limit)
    out = Path(out)
    warnings = []
    form = common_part(loaded, "format")
    if kind in ("batch", "lm-eval"):
        recipe, seed = _prompted_model(loaded, model, kind)
        if kind == "batch" and getattr(recipe.model, "model", None) == _PLACEHOLDER:
            warnings.append(f"the requests ask for the model {_PLACEHOLDER!r}; give its real name with --model")
        if kind == "batch" and recipe.format != form:
            raise InputError(
                f"the requests would be in the format {recipe.format.part_name!r}, but `score` reads the study's; "
                "make it the study's `format`, or give the same --set format=NAME to both commands"
            )
    elif kind in ("prompt-completion", *_FOR_PEERS):
        form = _single_format(loaded)
    with tasks_by_folder(loaded) as tasks:
        for name, task in tasks.items():
            with TemporaryDirectory() as staging:
                splits = SplitSet.write(task, Path(staging), loaded.extra_splits_of(task))
                splits.limit = loaded.config.limit
                if kind not in _FOR_PEERS:
                    warnings += export_splits(splits, out / name, kind, loaded.config.name, form, stop, task)
                    continue
                if kind in ("lm-eval", "batch") and not splits.held_out:
                    raise InputError("the data has no held-out split to ask; add one, such as test")
                if kind == "lm-eval":
                    files = lm_eval_files(splits, recipe, seed, out / name, name)
                elif kind == "batch":
                    files = batch_files(splits, external_run("batch", recipe, seed, splits))
                else:
                    files = (tsv_files if kind == "tsv" else parallel_files)(splits, form)
                if len(list(files.get(BATCH_FILE, ()))) > _BATCH_LIMIT:
                    warnings.append(
                        f"OpenAI takes at most {_BATCH_LIMIT:,} requests in one file; split it, or use --limit"
                    )
                write_files(files, out / name)
                warnings += splits.warnings()
    return warnings


def _single_format(study: Study) -> Format:
    formats = [arm.recipe.format for arm in study.arms if not isinstance(arm.recipe.format, Aligned)]
    formats = formats or [common_part(study, "format")]
    if several := [form.part_name for form in formats if form.has_own_examples]:
        raise InputError(
            f"the format {several[0]!r} has no single prompt and completion for a row; "
            "leave out the model that uses it, with --set models.NAME=null"
        )
    if any(form != formats[0] for form in formats):
        raise InputError("the study's models use different formats; choose one with --set format=NAME")
    return formats[0]


def _prompted_model(study: Study, name: str | None, kind: str) -> tuple[Recipe, int]:
    """The recipe whose prompts are exported, and the seed that draws its examples."""
    wanted = ApiConfig if kind == "batch" else LanguageModel
    prompted = [arm for arm in study.arms if isinstance(arm.recipe.model, wanted) and arm.recipe.train.trains_nothing]
    chosen = [arm for arm in prompted if name in (None, arm.model) and arm.task == study.tasks[0]]
    hint = suggest(name or "", dict.fromkeys(arm.model for arm in prompted))
    if kind == "lm-eval":
        if name and not chosen:
            raise InputError(f"the study has no prompted model {name!r}. {hint}")
        # Models that are asked alike share a task.
        asked = {
            repr([arm.recipe.format, arm.recipe.decoder, getattr(arm.recipe.model, "template", "")]) for arm in chosen
        }
        chosen = chosen[: len(asked)]
    if len(chosen) > 1:
        raise InputError(f"this export is of one model; name it with --model, and drop any sweep. {hint}")
    if chosen:
        return chosen[0].recipe, chosen[0].seeds[0]
    config = {role: common_part(study, role).resolved() for role in ("format", "decoder", "scorer")}
    if kind == "lm-eval":
        config["format"] = _single_format(study).resolved()
    # An export holds no address.
    config["model"] = {"arch": "api", "url": "http://localhost/v1", "model": name or _PLACEHOLDER}
    return Recipe.parse(config), study.config.seeds[0]
