"""Recurrent layers that mix a sequence's tokens, in plain PyTorch. Each can go on from a stored state."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

CHUNK = 32  # tokens that are worked out at once; memory grows with this times the length
_STEP_RANGE = (0.001, 0.1)
_EPSILON = 1e-5


class RecurrentMixer(nn.Module):
    """A layer whose state stays at zero while it reads padding, so that rows can be padded on the left."""

    no_weight_decay: tuple[str, ...] = ()  # the names of weights that the optimizer must not shrink

    def forward(self, hidden_states: Tensor) -> Tensor:
        """[B, T, D] -> [B, T, D]."""
        return self.scan(hidden_states, torch.ones_like(hidden_states[..., :1]), None)[0]

    def scan(self, hidden_states: Tensor, is_token: Tensor, state: Any) -> tuple[Tensor, Any]:
        """Read further tokens.

        Args:
            hidden_states: [B, T, D], with zeros at padding.
            is_token: [B, T, 1], which is 0 at padding and otherwise 1.
            state: from an earlier call, or None at the start.

        Returns:
            The outputs [B, T, D], and the state after them.
        """
        raise NotImplementedError


class GatedRNN(RecurrentMixer):
    """PyTorch's LSTM or GRU, and a linear layer."""

    def __init__(self, kind: type[nn.LSTM] | type[nn.GRU], width: int) -> None:
        super().__init__()
        # Its biases are the weights of one more input, `is_token`, and so are off at padding.
        self.rnn = kind(width + 1, width, bias=False, batch_first=True)
        self.output = nn.Linear(width, width, bias=False)

    def scan(self, hidden_states: Tensor, is_token: Tensor, state: Any) -> tuple[Tensor, Any]:
        outputs, state = self.rnn(torch.cat([hidden_states, is_token], dim=-1), state)
        return self.output(outputs), state


class DecayingMixer(RecurrentMixer):
    """A layer in which each token shrinks each head's state by exp(-exp(A_log) * step), for a step of its own."""

    no_weight_decay = ("A_log", "dt_bias", "D")

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads
        steps = torch.empty(heads).uniform_(*map(math.log, _STEP_RANGE)).exp()
        self.dt_bias = nn.Parameter(steps.expm1().log())  # the inverse of softplus
        self.A_log = nn.Parameter(torch.empty(heads).uniform_(1, 16).log())

    def steps_and_log_decays(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """logits [B, T, H] -> both [B, H, T, 1]."""
        steps = functional.softplus(logits + self.dt_bias)
        return steps.mT[..., None], (steps * -self.A_log.exp()).mT[..., None]

    def split_heads(self, values: Tensor) -> Tensor:
        """[B, T, H * K] -> [B, H, T, K]."""
        return values.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class Mamba2(DecayingMixer):
    """For each head: S = decay * S + step * B x^T, and y = S^T C + D x. All heads share B and C."""

    def __init__(self, width: int, heads: int, state_size: int, expand: int) -> None:
        super().__init__(heads)
        inner = expand * width
        self.sizes = [inner, inner, state_size, state_size, heads]
        self.input = nn.Linear(width, sum(self.sizes), bias=False)
        self.D = nn.Parameter(torch.ones(heads))
        self.norm = nn.RMSNorm(inner, eps=_EPSILON)
        self.output = nn.Linear(inner, width, bias=False)

    def scan(self, hidden_states: Tensor, is_token: Tensor, state: Any) -> tuple[Tensor, Any]:
        # Separate products leave each part contiguous, which is faster than splitting one.
        gate, x, b, c, logits = (functional.linear(hidden_states, each) for each in self.input.weight.split(self.sizes))
        x = self.split_heads(functional.silu(x))
        steps, log_decays = self.steps_and_log_decays(logits)
        y, state = linear_recurrence(
            functional.silu(c)[:, None], functional.silu(b)[:, None], x * steps, log_decays, state
        )
        y = torch.addcmul(y, x, self.D[:, None, None]).transpose(1, 2).flatten(2) * functional.silu(gate)
        # This is output(norm(y)). It is faster to scale the weights and the narrower result than y itself.
        mean_square = torch.linalg.vector_norm(y, dim=-1, keepdim=True).square() / y.shape[-1]
        return functional.linear(y, self.output.weight * self.norm.weight) * (mean_square + _EPSILON).rsqrt(), state


class GatedDeltaNet(DecayingMixer):
    """For each head: S = decay * S, then S = S + beta * k (v - S^T k)^T, and y = S^T q / sqrt(key size).

    A step's eigenvalues are 1 and 1 - beta, so they can be negative only if beta may pass 1.
    """

    def __init__(self, width: int, heads: int, negative_eigenvalues: bool) -> None:
        super().__init__(heads)
        self.largest_beta = 2 if negative_eigenvalues else 1
        self.sizes = [width, width, width, width, heads, heads]
        self.input = nn.Linear(width, sum(self.sizes), bias=False)
        self.norm = nn.RMSNorm(width // heads, eps=_EPSILON)
        self.output = nn.Linear(width, width, bias=False)

    def scan(self, hidden_states: Tensor, is_token: Tensor, state: Any) -> tuple[Tensor, Any]:
        *parts, gate, logits, betas = (
            functional.linear(hidden_states, each) for each in self.input.weight.split(self.sizes)
        )
        queries, keys, values = (self.split_heads(functional.silu(part)).contiguous() for part in parts)
        queries = queries * (_inverse_length(queries) * queries.shape[-1] ** -0.5)
        keys = keys * _inverse_length(keys)
        _, log_decays = self.steps_and_log_decays(logits)
        betas = self.largest_beta * betas.sigmoid().mT[..., None]
        y, state = linear_recurrence(queries, keys, values, log_decays, state, betas)
        return self.output(self.norm(y).transpose(1, 2).flatten(2) * functional.silu(gate)), state


def _inverse_length(vectors: Tensor) -> Tensor:
    return (torch.linalg.vector_norm(vectors, dim=-1, keepdim=True).square() + 1e-6).rsqrt()


def linear_recurrence(
    queries: Tensor, keys: Tensor, values: Tensor, log_decays: Tensor, state: Tensor | None, betas: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Run S = decay * S + k u^T and y = S^T q over the tokens, a chunk at a time.

    Args:
        queries: [B, H, T, K], or [B, 1, T, K] if the heads share them.
        keys: likewise.
        values: [B, H, T, V]. They are u, unless there are `betas`.
        log_decays: [B, H, T, 1].
        state: [B, H, K, V], or None for zeros.
        betas: [B, H, T, 1], for the delta rule. Then u is beta times what the decayed state lacks of the value.

    Returns:
        y [B, H, T, V], and the last state.
    """
    outputs = []
    no_future = values.new_full((CHUNK, CHUNK), -math.inf).triu(1)
    inputs = (queries, keys, values, log_decays, log_decays if betas is None else betas)
    for q, k, u, log_decay, beta in zip(*(each.split(CHUNK, dim=2) for each in inputs), strict=True):
        total = log_decay.cumsum(dim=2)
        since_start = total.exp()
        # What is left at token i of what token j wrote. The mask comes first, or later tokens would overflow.
        between = (total - total.mT).add_(no_future[: q.shape[2], : q.shape[2]]).exp_()
        if betas is not None:
            # Each u depends on the earlier ones, which is a triangular system.
            lacking = u if state is None else u - since_start * (k @ state)
            overlaps = ((beta * k) @ k.mT) * between
            u = torch.linalg.solve_triangular(overlaps, beta * lacking, upper=False, unitriangular=True)
        y = ((q @ k.mT) * between) @ u
        written = (k * (total[:, :, -1:] - total).exp()).mT @ u
        outputs.append(y if state is None else torch.addcmul(y, since_start, q @ state))
        state = written if state is None else torch.addcmul(written, since_start[:, :, -1:], state)
    assert state is not None
    return torch.cat(outputs, dim=2), state
