"""K models of one shape as a single model, so that each operation is dispatched once for all of them.

The members' batches are laid end to end, as [K * B, ...]. Only layers that hold weights or draw noise
need to know that, so each is swapped for a batched version and the model's own code runs unchanged.
"""

import warnings
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.models.base import SequenceModel
from compgen.models.layers import Dropout, ScaledDotProductAttention, attention_weights, draw_mask
from compgen.models.positions import FIRE, T5, Learned, PositionEncoding
from compgen.models.recurrent import Recurrent

# Vector units round the tail of an array differently. With whole blocks, no member ever holds a tail.
BLOCK = 32


def flatten_weights(model: nn.Module) -> nn.Parameter:
    """Move the weights into one vector [P], of which the model's parameters become views."""
    # cuDNN would have an LSTM's weights moved again, which would part them from the vector that is trained.
    warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")
    vector = nn.utils.parameters_to_vector(model.parameters()).detach()
    vector = functional.pad(vector, (0, -len(vector) % BLOCK))
    nn.utils.vector_to_parameters(vector, model.parameters())
    return nn.Parameter(vector)


@dataclass
class _StackState:
    """Those of the current call."""

    weights: dict[str, Tensor] = field(default_factory=dict)  # each [K, ...]
    noise: Sequence[np.random.BitGenerator] = ()
    rows: int = 0  # of each


class StackedModel:
    """Holds no weights of its own, so its members may change from call to call."""

    def __init__(self, model: SequenceModel) -> None:
        self._shapes = {name: weight.shape for name, weight in model.named_parameters()}
        self.shapes = tuple(self._shapes.values())
        self._members = _StackState()
        self._model = deepcopy(model).train()
        self._model.fixed_shapes = True
        self._swap(self._model, "")
        if left := [name for name, _ in self._model.named_parameters()]:
            raise TypeError(f"the layer that holds {left[0]} cannot be stacked; set train.stack to false")

    def _swap(self, parent: nn.Module, path: str) -> None:
        for name, child in list(parent.named_children()):
            if type(child) in _STACKED_LAYERS:
                setattr(parent, name, _STACKED_LAYERS[type(child)](child, path + name, self._members))
            else:
                self._swap(child, f"{path}{name}.")

    def __call__(
        self, weights: Tensor, noise: Sequence[np.random.BitGenerator], source: Tensor, prefix: Tensor
    ) -> Tensor:
        """weights [K, P], source [K * B, S], prefix [K * B, T] -> logits [K * B, T, V], as in training."""
        sizes = [shape.numel() for shape in self._shapes.values()]
        pieces = weights.split([*sizes, weights.shape[1] - sum(sizes)], dim=1)
        self._members.noise = noise
        self._members.rows = len(source) // len(noise)
        self._members.weights = {
            name: piece.view(-1, *shape) for (name, shape), piece in zip(self._shapes.items(), pieces[:-1], strict=True)
        }
        return self._model(source, prefix)


class _StackedLayer(nn.Module):
    def __init__(self, original: nn.Module, name: str, members: _StackState) -> None:
        nn.Module.__init__(self)
        self._name = name
        self._members = members
        # Its settings; the weights are in attributes that every module has, and so stay behind.
        vars(self).update({key: value for key, value in vars(original).items() if key not in vars(self)})

    def stacked(self, parameter: str) -> Tensor:
        return self._members.weights[f"{self._name}.{parameter}"]

    def by_member(self, values: Tensor) -> Tensor:
        """[K * B, ..., D] -> [K, everything else, D]."""
        return values.reshape(len(self._members.noise), -1, values.shape[-1])

    def look_up(self, ids: Tensor) -> Tensor:
        """ids [K * B, T] -> their rows [K * B, T, D] of each member's own table."""
        table = self.stacked("weight")
        starts = torch.arange(len(table), device=ids.device)[:, None] * table.shape[1]
        return functional.embedding((ids.reshape(len(table), -1) + starts).view(ids.shape), table.flatten(0, 1))

    def drop(self, values: Tensor, rate: float) -> Tensor:
        return values * draw_mask(self._members.noise, rate, values) if rate else values


class _Linear(_StackedLayer):
    def forward(self, values: Tensor) -> Tensor:
        inputs = self.by_member(values)
        weight = self.stacked("weight").mT
        bias = self.stacked("bias")[:, None] if f"{self._name}.bias" in self._members.weights else None
        width = weight.shape[2]
        # MKL rounds by a product's place in memory, so each member's gradient must start on a 16-byte boundary.
        if weight.shape[1] * width % 4:
            outputs = torch.bmm(inputs, functional.pad(weight, (0, -width % 4)))[..., :width]
            return (outputs if bias is None else outputs + bias).reshape(*values.shape[:-1], -1)
        outputs = torch.bmm(inputs, weight) if bias is None else torch.baddbmm(bias, inputs, weight)
        return outputs.view(*values.shape[:-1], -1)


class _LayerNorm(_StackedLayer):
    eps: float

    def forward(self, values: Tensor) -> Tensor:
        normal = functional.layer_norm(self.by_member(values), values.shape[-1:], eps=self.eps)
        if f"{self._name}.bias" not in self._members.weights:
            return (normal * self.stacked("weight")[:, None]).view_as(values)
        return torch.addcmul(self.stacked("bias")[:, None], normal, self.stacked("weight")[:, None]).view_as(values)


class _Embedding(_StackedLayer):
    def forward(self, tokens: Tensor) -> Tensor:
        return self.look_up(tokens)


class _Dropout(_StackedLayer, Dropout):
    def forward(self, values: Tensor) -> Tensor:
        return self.drop(values, self.rate)


class _ScaledDotProductAttention(_StackedLayer):
    def __init__(self, original: ScaledDotProductAttention, name: str, members: _StackState) -> None:
        super().__init__(original, name, members)
        self.rate = original.dropout.rate

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        # On heads this small, the fused kernel is slower than the plain products.
        return self.drop(attention_weights(queries, keys, mask), self.rate) @ values


class _LearnedPositions(_StackedLayer, PositionEncoding):
    def embed(self, embedded: Tensor, position_ids: Tensor, is_token: Tensor) -> Tensor:
        return embedded + self.look_up(position_ids.expand_as(is_token))


class _LearnedBias(_StackedLayer, PositionEncoding):
    """Small enough to work out one member at a time."""

    def __init__(self, original: PositionEncoding, name: str, members: _StackState) -> None:
        super().__init__(original, name, members)
        self._call = partial(torch.func.functional_call, original)
        self._weight_names = [name for name, _ in original.named_parameters()]

    def forward(self, query_position_ids: Tensor, key_position_ids: Tensor) -> Tensor:
        count = len(self._members.noise)
        biases = []
        position_ids = [
            each.chunk(count) if each.dim() == 2 else [each] * count for each in (query_position_ids, key_position_ids)
        ]
        for member, own_ids in enumerate(zip(*position_ids, strict=True)):
            bias = self._call({name: self.stacked(name)[member] for name in self._weight_names}, own_ids)
            biases.append(bias.expand(self._members.rows, *bias.shape[-3:]))
        return torch.cat(biases)


class _Recurrent(_StackedLayer):
    """`nn.LSTM`'s equations, a time step at a time. The two directions run as further members."""

    num_layers: int
    bidirectional: bool
    dropout: float

    def to_length(self, inputs: Tensor, is_token: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        return self(inputs, None, is_token)

    def forward(
        self, inputs: Tensor, start: tuple[Tensor, Tensor] | None = None, is_token: Tensor | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """inputs [K * B, T, D] -> [K * B, T, ways * H], and h and c, each [layers * ways, K * B, H]."""
        ways = 1 + self.bidirectional
        finals = []
        for layer in range(self.num_layers):
            own = start and (start[0][layer * ways :][:ways], start[1][layer * ways :][:ways])
            inputs, final = self._layer(layer, self.drop(inputs, self.dropout if layer else 0), own, is_token)
            finals.append(final)
        hidden, cell = (torch.cat(states) for states in zip(*finals, strict=True))
        return inputs, (hidden, cell)

    def _layer(
        self, layer: int, inputs: Tensor, start: tuple[Tensor, Tensor] | None, is_token: Tensor | None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        suffixes = ("", "_reverse")[: 1 + self.bidirectional]
        ways = len(suffixes)
        (rows, steps, _) = inputs.shape

        def joined(kind: str) -> Tensor:
            return torch.cat([self.stacked(f"{kind}_l{layer}{suffix}") for suffix in suffixes])

        def in_reading_order(values: Tensor) -> Tensor:
            """[K * B, T, D] -> [ways * K, B, T, D]."""
            both = torch.cat([values, values.flip(1)]) if self.bidirectional else values
            return both.unflatten(0, (len(recurrent), -1))

        recurrent = joined("weight_hh").mT
        bias = joined("bias_ih") + joined("bias_hh")
        driven = torch.baddbmm(bias[:, None], in_reading_order(inputs).flatten(1, 2), joined("weight_ih").mT)
        shape = len(recurrent), -1, recurrent.shape[1]
        hidden, cell = (state.reshape(shape) for state in start or driven.new_zeros(2, ways * rows, shape[2]))
        is_real = None if is_token is None else in_reading_order(is_token[..., None])
        outputs = []
        for step, drive in enumerate(driven.unflatten(1, (-1, steps)).unbind(2)):
            gates = torch.baddbmm(drive, hidden, recurrent)
            i, f, g, o = (gate.contiguous() for gate in gates.chunk(4, dim=-1))
            new_cell = torch.addcmul(f.sigmoid() * cell, i.sigmoid(), g.tanh())
            new_hidden = o.sigmoid() * new_cell.tanh()
            if is_real is None:
                hidden = new_hidden
                cell = new_cell
            else:
                hidden = new_hidden.where(is_real[:, :, step], hidden)
                cell = new_cell.where(is_real[:, :, step], cell)
            outputs.append(hidden)
        forwards, *backwards = torch.stack(outputs, dim=2).view(ways, rows, steps, -1)
        features = torch.cat([forwards, *(way.flip(1) for way in backwards)], dim=-1)
        return features, (hidden.view(ways, rows, -1), cell.view(ways, rows, -1))


_STACKED_LAYERS: dict[type[nn.Module], type[_StackedLayer]] = {
    nn.Linear: _Linear,
    nn.LayerNorm: _LayerNorm,
    nn.Embedding: _Embedding,
    Dropout: _Dropout,
    ScaledDotProductAttention: _ScaledDotProductAttention,
    Learned: _LearnedPositions,
    T5: _LearnedBias,
    FIRE: _LearnedBias,
    Recurrent: _Recurrent,
}
