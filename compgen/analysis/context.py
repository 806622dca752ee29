"""A trained model, the rows that it is analysed on, and its states on them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from compgen.analysis.hooks import INPUT, is_inspectable, on_stream
from compgen.data.datasets import Batch
from compgen.data.vocabulary import PAD, START, Vocabulary
from compgen.evaluation.predictor import Predictor, teacher_forced_batches
from compgen.models.base import SequenceModel
from compgen.models.recurrent import LSTMModel
from compgen.training.trainer import describe_value
from generator.common.errors import InputError
from generator.problem import Problem


class NotApplicable(Exception):
    """Why an analysis has nothing to say about this model or these rows."""


@dataclass(frozen=True)
class AnalysisContext:
    predictor: Predictor
    problems: Sequence[Problem]  # no input twice, in a seeded random order
    source: str  # where they are from

    @property
    def model(self) -> SequenceModel:
        return self.predictor.model

    @property
    def vocabulary(self) -> Vocabulary:
        return self.predictor.run.vocabulary

    def pair(self, problem: Problem) -> tuple[str, str]:
        form = self.predictor.run.recipe.format
        return form.prompt(problem), form.target(problem)

    def batches(self) -> Iterator[tuple[list[int], Batch]]:
        """The problems with their true targets, as evaluation would force them."""
        return teacher_forced_batches(self.predictor, list(map(self.pair, self.problems)))

    def unpadded_prompts(self) -> Iterator[tuple[list[int], Tensor]]:
        """Batches [B, S] of prompts of one length, with any preamble, and their problems' indices."""
        run = self.predictor.run
        by_length = defaultdict(list)
        for index, problem in enumerate(self.problems):
            ids = self.vocabulary.encode_prompt(run.preamble + self.pair(problem)[0])
            by_length[len(ids)].append((index, ids))
        size = self.predictor.writer.batch_size
        device = next(self.model.parameters()).device
        for group in by_length.values():
            for start in range(0, len(group), size):
                indices, rows = zip(*group[start : start + size], strict=True)
                yield list(indices), torch.tensor(rows, device=device)


# Each layer's state at each token of a prompt.


_ROUNDING = 1e-3


@torch.no_grad()
def layer_states(model: SequenceModel, source: Tensor) -> dict[str, Tensor]:
    """source [B, S], without padding -> by layer, [B, S, D]."""
    own = model.layer_states(source)
    if own is not None or not is_inspectable(model):
        return _checked(own, source)
    if isinstance(model, LSTMModel):
        return _lstm_states(model, source)
    states: dict[str, Tensor] = {}
    with on_stream(model, lambda layer, stream: states.update({layer: stream[:, : source.shape[1]]})):
        model(source, torch.full_like(source[:, :1], START))
    layers = [stream for name, stream in states.items() if name != INPUT]
    return states | ({"layer mean": torch.stack(layers).mean(dim=0)} if len(layers) > 1 else {})


def _checked(states: Any, source: Tensor) -> dict[str, Tensor]:
    expected = f"[{len(source)}, {source.shape[1]}, width]"
    if not (isinstance(states, dict) and states):
        raise InputError(f"layer_states returned {describe_value(states)}; expected a dictionary of tensors {expected}")
    for name, state in states.items():
        if not isinstance(state, Tensor) or state.shape[:-1] != source.shape:
            raise InputError(f"layer_states returned {describe_value(state)} for {name!r}; expected {expected}")
    return {str(name): state.float() for name, state in states.items()}


def _lstm_states(model: LSTMModel, source: Tensor) -> dict[str, Tensor]:
    """PyTorch's LSTM hides its cells, so its steps are replayed, and checked against the model's own pass."""
    length = source.shape[1]
    encoder = model.encoder
    inputs = model.source_embedding(functional.pad(source, (0, (model.source_width or length) - length), value=PAD))
    states = {INPUT: inputs}
    for layer in range(encoder.num_layers):
        onward, backward = encoder.all_weights[2 * layer : 2 * layer + 2]
        both = zip(_replay(inputs, onward), _replay(inputs.flip(1), backward), strict=True)
        inputs, cells = (torch.cat([first, second.flip(1)], dim=-1) for first, second in both)
        states |= {f"layer {layer + 1} h": inputs, f"layer {layer + 1} c": cells}
    if not torch.allclose(inputs[:, :length], model.encode(source).memory, atol=_ROUNDING):
        raise RuntimeError("the replayed LSTM does not agree with the model's own pass")
    return {name: state[:, :length] for name, state in states.items()}


def _replay(inputs: Tensor, weights: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """inputs [B, S, D] -> h and c, each [B, S, H]."""
    state = [inputs.new_zeros(len(inputs), weights[1].shape[1])] * 2
    steps = []
    for step in inputs.unbind(1):
        steps.append(state := list(torch.lstm_cell(step, state, *weights)))
    hidden, cells = (torch.stack(each, dim=1) for each in zip(*steps, strict=True))
    return hidden, cells
