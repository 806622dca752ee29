"""The library: datasets, models, training and scoring, with no study file and no folder.

A study is made of the same parts, so the same settings and seed give the same weights and answers.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import pandas as pd
from torch import nn

from compgen.data.datasets import ProblemDataset
from compgen.data.extraction import AUTO
from compgen.data.vocabulary import Vocabulary
from compgen.decoding.decoders import DECODERS
from compgen.evaluation.model_checks import check_shapes
from compgen.evaluation.predictor import BATCH_SIZE, Predictor, initial_model
from compgen.evaluation.scoring import FunctionSource, Judge
from compgen.evaluation.validation import Validation
from compgen.metrics.scorers import SCORERS
from compgen.metrics.slices import predictions_frame
from compgen.models.architecture import MODELS, Architecture
from compgen.models.base import SequenceModel
from compgen.recipe import Recipe, Setup
from compgen.train_config import TrainConfig
from compgen.training.devices import choose_device, controlled_torch, device_of
from compgen.training.trainer import Callbacks, Trainer, loss_reads_facts, training_examples
from generator.common.errors import InputError
from generator.formats import Plain
from generator.problem import Problem, Problems

PartChoice = str | Mapping[str, Any]  # a name, or a name with settings, as in a study file

# They choose among a study's data or runs, or change nothing but how a study carries its runs out.
_STUDY_ONLY = (
    *("split", "rows", "subset", "packs", "adds", "repeats", "also", "fresh", "fresh_overlap", "text"),
    *("start_from", "scored_rows", "watched_rows", "stack", "cuda_graph"),
)


class _OwnModel(Architecture):
    """Stands for a module that the user built, whose limits are not known."""

    part_name: ClassVar[str] = "your model"


def build_model(settings: PartChoice, vocabulary: Vocabulary, *, seed: int = 0, device: str = "cpu") -> SequenceModel:
    """Return a freshly initialised torch module.

    Args:
        settings: a model as a study file gives it, such as {"arch": "gpt", "width": 64}.
        vocabulary: that of the training `ProblemDataset`.
        seed: decides the starting weights.
        device: auto, cpu, cuda or mps.

    Returns:
        A module from `source` [B, S] and `prefix` [B, T] to logits [B, T, V].
    """
    architecture = MODELS.parse(settings, ("model",))
    if architecture.is_external or architecture.own_vocabulary("") is not None:
        raise InputError(f"`arch: {architecture.part_name}` has its own tokens, and is used through a study")
    if not isinstance(vocabulary, Vocabulary):
        raise InputError(f"give the training dataset's `vocabulary`, not a {type(vocabulary).__name__}")
    chosen = choose_device(device)
    with controlled_torch(chosen):
        return initial_model(
            architecture, vocabulary.trained_on and vocabulary.trained_on.format, vocabulary, seed, chosen
        )


def fit(
    model: SequenceModel,
    train: ProblemDataset,
    val: Sequence[Problem] | ProblemDataset | None = None,
    *,
    seed: int | None = None,
    decoder: PartChoice | None = None,
    scorer: PartChoice = "exact",
    **settings: Any,
) -> pd.DataFrame:
    """Train a model in place, on the device that it is on.

    Args:
        model: from `build_model`, or any `SequenceModel`.
        train: the training examples.
        val: validation rows. With them, the model ends with its best epoch's weights, as in a study.
        seed: decides the order of the examples, and dropout. By default it is the one given to `build_model`.
        decoder: generates the answers to `val`. By default it is the one that the format needs, or greedy.
        scorer: judges those answers.
        settings: those of a study's `train:`, such as `epochs`, `lr` and `batch_size`.

    Returns:
        A row for each epoch, as in history.csv.
    """
    if not isinstance(train, ProblemDataset):
        raise InputError(f"`fit` takes a ProblemDataset, not a {type(train).__name__}; make one of the training rows")
    for name in settings:
        if name in _STUDY_ONLY:
            raise InputError(f"train.{name} is a setting of studies alone; `fit` trains on the dataset as it is")
    config = TrainConfig.from_values(settings, ("train",))
    if val is None and (config.patience or settings.get("select") == "best"):
        raise InputError("choosing an epoch needs validation rows; give them as `val`")
    setup = _setup(model, train.vocabulary, decoder, scorer, config, seed)
    device = device_of(model)
    with controlled_torch(device, config.threads):
        predictor = Predictor(setup, model)
        predictor.require_readable(train.problems, "the training rows")
        if not config.epochs:
            model.fit_closed_form(train.problems)
            return pd.DataFrame()
        check_shapes(model, setup, train.problems)
        callbacks = Callbacks()
        if val is not None:
            problems = _problems(val)
            predictor.require_readable(problems, "val")
            callbacks = Validation(predictor, problems)
        examples = training_examples([(train.format, train.problems)], setup, device, loss_reads_facts(model))
        trainer = Trainer(model, examples, config, setup.seed, callbacks=callbacks)
        trainer.fit()
        trainer.require_convergence(len(train.vocabulary))
    if config.select == "best":
        model.load_state_dict(trainer.best_weights)
    model.eval()
    return pd.DataFrame(trainer.state.history)


def evaluate(
    model: SequenceModel | Callable[[list[str]], Iterable[str | int | None]],
    problems: Sequence[Problem] | ProblemDataset,
    vocabulary: Vocabulary | None = None,
    *,
    decoder: PartChoice | None = None,
    scorer: PartChoice = "exact",
    batch_size: int = BATCH_SIZE,
) -> pd.DataFrame:
    """Score a model, or a function from a list of inputs to their answers.

    Args:
        model: a torch module, or the function. An answer is text, a whole number, or None for no answer.
        problems: the rows to score.
        vocabulary: that of the dataset that the module was trained on. It also holds that dataset's format.
        decoder: generates a module's answers. By default it is the one that the format needs, or greedy.
        scorer: judges the answers.
        batch_size: changes speed and memory, never the answers.

    Returns:
        A row for each problem, as `load_predictions` gives: `split`, `input`, `target`, `prediction`,
        `correct` and `output`, and a column for each fact.
    """
    rows = _problems(problems)
    name = rows.split or "data"
    if not isinstance(model, nn.Module):
        if not callable(model):
            raise InputError(f"give a model or a function to score, not a {type(model).__name__}")
        judge = Judge(Plain(), SCORERS.parse(scorer, ("scorer",)), rows.unit, rule=AUTO)
        return predictions_frame(FunctionSource(model, judge).score_split(name, rows), ["split"])
    if vocabulary is None or vocabulary.trained_on is None:
        raise InputError("to score a model, give the `vocabulary` of the ProblemDataset that it was trained on")
    setup = _setup(model, vocabulary, decoder, scorer, TrainConfig())
    assert isinstance(model, SequenceModel)
    was_training = model.training
    try:
        with controlled_torch(device_of(model)):
            predictor = Predictor(setup, model, batch_size, rows.unit, vocabulary.trained_on.constant)
            scored = predictor.score_unchecked(rows, name)
            predictor.add_confidence(rows, scored)
    finally:
        model.train(was_training)  # the user's own loop may go on
    return predictions_frame([{"split": name, **row} for row in scored], ["split"])


def _problems(given: Sequence[Problem] | ProblemDataset) -> Problems:
    return given.problems if isinstance(given, ProblemDataset) else Problems.of(given)


def _setup(
    model: Any,
    vocabulary: Vocabulary,
    decoder: PartChoice | None,
    scorer: PartChoice,
    train: TrainConfig,
    seed: int | None = None,
) -> Setup:
    """Put the parts together, and check that they fit as a study does."""
    if not isinstance(model, SequenceModel):
        raise InputError(f"the model is a {type(model).__name__}; make it a subclass of compgen.SequenceModel")
    assert vocabulary.trained_on is not None
    form = vocabulary.trained_on.format
    architecture, first_seed = model.built_from or (_OwnModel(), 0)
    adapted = architecture.adapt_format(form)
    if adapted != form:
        raise InputError(f"this model writes answers in its own way; give the dataset format={adapted.resolved()}")
    needed = (architecture.required_parts | form.required_parts).get("decoder", "greedy")
    chosen = DECODERS.parse(decoder or needed, ("decoder",))
    if chosen.has_preamble:
        raise InputError("text and shots before a prompt are drawn by a study; use one, or a decoder without them")
    recipe = Recipe(architecture, form, chosen, SCORERS.parse(scorer, ("scorer",)), train)
    recipe.check()
    seed = first_seed if seed is None else seed
    return Setup(architecture.part_name, seed, recipe, vocabulary, vocabulary.trained_on.longest_target)
