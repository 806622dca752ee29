"""Probe every layer of a run for every target, beside the controls."""

from collections.abc import Callable, Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from compgen.analysis.activations import layer_states
from compgen.analysis.context import AnalysisContext, NotApplicable
from compgen.analysis.probe_targets import LOG_SIZE, POSITION, TARGETS, token_targets
from compgen.analysis.probes import LINEAR, MLP, Array, Probe, Question, Score
from compgen.evaluation.predictor import build_model
from compgen.nn.base import SequenceModel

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
    untrained_model = build_model(context.predictor.run, next(context.model.parameters()).device).eval()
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
