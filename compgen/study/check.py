"""`check`: try one model on a few rows, in this process, before any time is spent on training it."""

import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from compgen.config.arms import Arm
from compgen.config.load import StudySource, load_study
from compgen.config.overrides import Overrides
from compgen.config.study import Study
from compgen.config.yaml_reader import as_text
from compgen.evaluation import model_checks
from compgen.evaluation.predictor import Predictor, initial_model_of
from compgen.store.record import RunSpec
from compgen.study.tuning import RunMaker
from compgen.train_config import TrainConfig
from compgen.training.devices import choose_device, controlled_torch
from compgen.training.trainer import Trainer, batch_loss, loss_reads_facts, training_examples
from generator.common.errors import InputError, SettingError, listed, suggest
from generator.common.registry import is_built_in
from generator.problem import TRAIN, Problem
from generator.splits import SplitSet
from generator.tasks import Task

_BUCKET_ROWS = 32
_MOST_READ = 2000
_BATCH_ROWS = 8
_SAMPLES = 4
_STEPS = 500
_STEPS_BETWEEN_LOOKS = 10
_SECOND_RATE = 1e-2
_SECONDS = 7


@dataclass(frozen=True)
class Finding:
    """The result of one check. Its `state` is "ok", "fault", "note" or, if it could not tell, "undecided"."""

    name: str
    state: str
    detail: str


@dataclass(frozen=True)
class CheckResult:
    """What `check` returns. `samples` are rows of the overfitted batch, with the keys of predictions.jsonl."""

    findings: list[Finding]
    samples: list[dict]

    @property
    def ok(self) -> bool:
        return all(finding.state != "fault" for finding in self.findings)


def check(
    study: StudySource, model: str | None = None, *, overrides: Overrides = (), device: str = "cpu"
) -> CheckResult:
    """Check a model's shapes, its handling of padding, its causality, and that it can overfit one batch.

    Nothing is written. An exception in the model is a finding, with its whole traceback.

    Args:
        study: a study file's path, a bundled study's name, or a mapping with the keys of a study file.
        model: the name of one of its models. It may be left out if there is only one.
        overrides: settings to change, as for `run_study`.
        device: auto, cpu, cuda or mps.
    """
    loaded = load_study(study, overrides)
    arm = _chosen_arm(loaded, model)
    chosen_device = choose_device(device)
    result = CheckResult([], [])
    with TemporaryDirectory() as scratch, controlled_torch(chosen_device, arm.recipe.train.threads):
        try:
            splits = _few_rows(arm.task, Path(scratch))
            arms = [_on_one_batch(each) for each in loaded.arms if each.task is arm.task]
            maker = RunMaker(arms, splits)
            run = maker.runs(_on_one_batch(arm))[0]
            others = {label: maker.runs(_on_one_batch(each))[0] for label, each in _variants(loaded, arm).items()}
        except SettingError as error:
            raise loaded.document.explain(error) from None
        problems = list({each.input: each for each in islice(splits.problems(TRAIN), _MOST_READ)}.values())
        result.findings.extend(_caught(_findings(run, problems, chosen_device, result.samples)))
        for label, other in others.items():
            for finding in _caught(_untrained_faults(other, problems, chosen_device)):
                result.findings.append(Finding(f"with {label}", "fault", finding.detail))
    return result


def _caught(findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except InputError as error:
        yield Finding("error", "fault", str(error))
    except Exception:
        yield Finding("error", "fault", traceback.format_exc().rstrip())


def _variants(study: Study, arm: Arm) -> dict[str, Arm]:
    """The model's other settings that `tune` or `sweep` would train, by their values."""
    variants = {}
    seen = [arm.recipe.model]
    for other in study.arms:
        if other.model == arm.model and other.task is arm.task:
            for trial in other.trials:
                if trial.recipe.model not in seen:
                    seen.append(trial.recipe.model)
                    variants[as_text(other.swept | trial.values)] = replace(other, recipe=trial.recipe)
    return variants


def _chosen_arm(study: Study, name: str | None) -> Arm:
    names = list(dict.fromkeys(arm.model for arm in study.arms))
    if name is None and len(names) != 1:
        raise InputError(f"say which model to check, with --model. {suggest('', names)}")
    if name is not None and name not in names:
        raise InputError(f"the study has no model {name!r}. {suggest(name, names)}")
    arm = next(arm for arm in study.arms if name in (None, arm.model))
    if not arm.recipe.train.epochs:
        raise InputError(
            f"{arm.model!r} is not trained here, so there is nothing to check; try it with `run --limit 5`"
        )
    return arm


def _on_one_batch(arm: Arm) -> Arm:
    """The check is of the model and its format, so it trains in the plainest way."""
    train = TrainConfig(epochs=1, epoch_steps=_STEPS, select="last", lr=arm.recipe.train.lr, warmup_steps=10, hold=0.8)
    return replace(arm, recipe=replace(arm.recipe, train=train), seeds=arm.seeds[:1])


def _few_rows(task: Task, folder: Path) -> SplitSet:
    """A built-in task that draws buckets is asked for only a few rows of each training bucket."""
    splits = getattr(task, "splits", None)
    buckets = splits.get(TRAIN) if is_built_in(type(task)) and isinstance(splits, dict) else None
    if isinstance(buckets, list):
        few = [bucket.model_copy(update={"count": min(bucket.count, _BUCKET_ROWS)}) for bucket in buckets]
        with suppress(InputError):
            return SplitSet.write(task.model_copy(update={"splits": {TRAIN: few}}), folder / "few")
    return SplitSet.write(task, folder / "all")


def _findings(run: RunSpec, problems: list[Problem], device: torch.device, samples: list[dict]) -> Iterator[Finding]:
    model = initial_model_of(run, device)
    model_checks.check_shapes(model, run, problems)
    parameters = sum(weight.numel() for weight in model.parameters())
    yield Finding("shapes", "ok", f"it has {parameters:,} parameters, for {len(run.vocabulary)} tokens")

    batch = problems[:: max(len(problems) // _BATCH_ROWS, 1)][:_BATCH_ROWS]
    breaches = model_checks.find_breaches(Predictor(run, model), problems)
    deadline = time.monotonic() + _SECONDS
    try:
        for rate in dict.fromkeys([run.recipe.train.lr, _SECOND_RATE]):
            model = initial_model_of(run, device)
            overfitting = _overfit(Predictor(run, model), batch, rate, deadline)
            if overfitting.state != "fault":
                break
        # Weights that start at 0 can hide a fault until they have moved.
        breaches += model_checks.find_breaches(Predictor(run, model), problems)
    finally:
        for name, breach, otherwise in (
            ("padding", model_checks.PADDING, "a row's logits are the same alone and in a batch"),
            ("causality", model_checks.FUTURE, "no logit depends on a later token"),
            ("decoding", model_checks.CACHE, "decoding token by token gives the logits of `forward`"),
        ):
            if breach in breaches:
                yield Finding(name, "fault", f"its logits depend on {breach}")
            elif name != "decoding" or model_checks.FUTURE not in breaches:
                yield Finding(name, "ok", otherwise)
    unused = [name for name, weight in model.named_parameters() if weight.requires_grad and weight.grad is None]
    if unused:
        yield Finding("gradients", "note", f"no gradient reached {listed(unused)}")
    yield overfitting
    samples += Predictor(run, model).score(batch[:_SAMPLES])


def _untrained_faults(run: RunSpec, problems: list[Problem], device: torch.device) -> Iterator[Finding]:
    model = initial_model_of(run, device)
    model_checks.check_shapes(model, run, problems)
    for breach in model_checks.check_invariances(Predictor(run, model), problems):
        yield Finding("error", "fault", f"its logits depend on {breach}")


def _overfit(predictor: Predictor, batch: list[Problem], rate: float, deadline: float) -> Finding:
    run = predictor.run
    model = predictor.model
    device = next(model.parameters()).device
    examples = training_examples([(run.recipe.format, batch)], run, device, loss_reads_facts(model))
    trainer = Trainer(model, examples, run.recipe.train.model_copy(update={"lr": rate}), run.seed)
    rows = torch.arange(len(examples))
    while True:
        model.train()
        for _ in range(_STEPS_BETWEEN_LOOKS):
            trainer.train_step(trainer.collate(rows))
        with torch.no_grad():
            loss, (_, _, right) = batch_loss(model.eval(), examples.batch(rows))
        steps = trainer.state.step
        told = f"{int(right)} of {len(rows)} examples are right after {steps} steps, with a loss of {float(loss):.3f}"
        if right == len(rows):
            return Finding("overfitting", "ok", told)
        if steps >= _STEPS or not loss.isfinite():
            return Finding(
                "overfitting", "fault", f"{told}; check that it reads its input, and that gradients reach it"
            )
        if time.monotonic() > deadline:
            return Finding("overfitting", "undecided", f"{told}, and the time for it is up")
