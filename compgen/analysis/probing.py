"""Probe every layer of a run for every target, beside the controls."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from compgen.analysis.context import AnalysisContext, NotApplicable, layer_states
from compgen.analysis.probes import LINEAR, MLP, Array, Probe, Question, Score
from compgen.evaluation.predictor import initial_model_of
from compgen.models.base import SequenceModel
from generator.arithmetic import Number, magnitude, modulus_of, try_parse
from generator.problem import Problem

DEPTH = "depth"
POSITION = "position"
LOG_SIZE = "value: log size"
TARGETS = (DEPTH, POSITION, "value: sign", LOG_SIZE, "value: units", "value: tens")


def token_targets(tokens: Sequence[str], problem: Problem) -> list[list[float]]:
    """A row per token and a column per target; the value's are NaN until there is one.

    A bracket is inside itself. The running value is that of the last bracket closed or, at the last token, the whole's.
    """
    rows = []
    opened = []
    modulus = modulus_of(problem.facts)
    value: Number | None = None
    for place, token in enumerate(tokens):
        opened += [place] * token.count("(")
        depth = len(opened)
        closed = None
        for _ in range(min(token.count(")"), depth)):
            closed = "".join(tokens[opened.pop() : place + 1])
        closed = problem.input if place == len(tokens) - 1 else closed
        if closed and (expression := try_parse(closed, modulus)):
            value = expression.value
        rows.append([depth, place, *_aspects(value)])
    return rows


def _aspects(value: Number | None) -> list[float]:
    if value is None:
        return [math.nan] * 4
    whole = int(magnitude(value))
    return [(value > 0) - (value < 0), math.log10(1 + whole), whole % 10, whole // 10 % 10]


# Probe every layer of a run for every target, beside the controls.


CONTROLS = ("untrained", "shuffled", "no_model", "majority")
_FITTED_SHARE = 2 / 3
_FEWEST_ROWS = 12


def probe_layers(context: AnalysisContext, log: Callable[[str], None]) -> pd.DataFrame:
    if len(context.problems) < _FEWEST_ROWS:
        raise NotApplicable(f"probes need at least {_FEWEST_ROWS} different rows")
    prompts = [list(context.vocabulary.split(context.pair(problem)[0])) for problem in context.problems]
    labels = np.concatenate([token_targets(*pair) for pair in zip(prompts, context.problems, strict=True)])
    lengths = np.array(list(map(len, prompts)))
    groups = np.repeat(np.arange(len(prompts)), lengths)
    untrained_model = initial_model_of(context.predictor.run, next(context.model.parameters()).device).eval()
    trained, untrained = (_features(context, model, lengths) for model in (context.model, untrained_model))
    tokens = _one_hot(np.concatenate(prompts))
    places = _one_hot(labels[:, TARGETS.index(POSITION)])
    rows: list[dict[str, object]] = []
    for target, column in zip(TARGETS, labels.T, strict=True):
        known = ~np.isnan(column)
        is_fitted = groups[known] < round(_FITTED_SHARE * len(prompts))
        question = Question(column[known], groups[known], is_fitted, target == LOG_SIZE)
        if question.can_be_asked:
            log(f"Probing for {target}")
            blind = np.hstack([tokens, _one_hot(lengths[groups]), *([] if target == POSITION else [places])])
            layers = {name: (trained[name][known], untrained[name][known]) for name in trained}
            rows += ({"target": target, **row} for row in _answers(question, layers, blind[known]))
    if not rows:
        raise NotApplicable("no target varies in these rows")
    return pd.DataFrame(rows)


def _answers(question: Question, layers: dict[str, tuple[Array, Array]], blind: Array) -> Iterator[dict[str, object]]:
    for kind in (LINEAR, MLP):
        (no_model,) = question.scores(kind, [Probe(blind)])
        for layer, (score, untrained, shuffled) in _layer_scores(question, kind, layers).items():
            controls = (untrained, shuffled, no_model, question.majority())
            (low, high) = score.interval()
            lows = [score.minus(control).interval()[0] for control in controls]
            yield {
                **{"probe": kind, "layer": layer, "score": score.mean, "low": low, "high": high},
                **{name: control.mean for name, control in zip(CONTROLS, controls, strict=True)},
                "beats_controls": all(low is not None and low > 0 for low in lows),
                "expressions": len(score.parts),
            }


def _layer_scores(question: Question, kind: str, layers: dict[str, tuple[Array, Array]]) -> dict[str, list[Score]]:
    """By layer, the scores of its trained features, of its untrained ones, and with shuffled labels."""
    scores: dict[str, list[Score]] = {}
    for _, neighbours in groupby(layers, key=lambda layer: layers[layer][0].shape[1]):
        names = list(neighbours)
        probes = []
        for trained, untrained in map(layers.__getitem__, names):
            probes += [Probe(trained), Probe(untrained), Probe(trained, shuffled=True)]
        found = question.scores(kind, probes)
        scores |= {name: found[3 * place : 3 * place + 3] for place, name in enumerate(names)}
    return scores


def _features(context: AnalysisContext, model: SequenceModel, lengths: Array) -> dict[str, Array]:
    """By layer, [all tokens of all prompts, D]. A preamble's tokens are left out."""
    by_row: dict[int, dict[str, Array]] = {}
    for indices, source in context.unpadded_prompts():
        states = {name: state.cpu().numpy() for name, state in layer_states(model, source).items()}
        for place, index in enumerate(indices):
            by_row[index] = {name: state[place, -lengths[index] :] for name, state in states.items()}
    return {name: np.concatenate([by_row[index][name] for index in range(len(lengths))]) for name in by_row[0]}


def _one_hot(values: Array) -> Array:
    return (values[:, None] == np.unique(values)).astype(np.float32)
