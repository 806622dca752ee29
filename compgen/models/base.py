"""What training and decoding need from a model."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from compgen.data.vocabulary import PAD
from generator.common.registry import refuse_renamed_hooks
from generator.problem import Problem

# The loss and the logits, and optionally named numbers for the history.
OwnLoss = tuple[Tensor, Tensor] | tuple[Tensor, Tensor, Mapping[str, Tensor | float]]
IMPOSSIBLE = -1e4  # the logit of a token that cannot stand there


class SequenceModel(nn.Module):
    """Reads a prompt and predicts a target, token by token.

    Only `forward` is required. Overriding `encode` and `decode` as well makes decoding faster.
    Both inputs are right-padded with id 0, to a width that varies from batch to batch; a row's
    logits must depend neither on that width nor on the other rows.
    """

    fixed_shapes = False  # while set, no tensor's shape may depend on where the padding is
    built_from: Any = None  # the architecture and the seed, if compgen built it

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        refuse_renamed_hooks(cls, {"own_loss": "compute_loss"})

    def forward(self, source: Tensor, prefix: Tensor) -> Tensor:
        """source [B, S], prefix [B, T] -> logits [B, T, V] for the token after each of the prefix's."""
        raise NotImplementedError

    def compute_loss(self, source: Tensor, prefix: Tensor, target: Tensor) -> OwnLoss | None:
        """Override this to train on another loss than cross-entropy.

        Add a fourth argument named `facts` to be given each row's facts, as a list of B dictionaries.

        Args:
            source: [B, S], the prompts.
            prefix: [B, T], START and then the target's tokens.
            target: [B, T], the target's tokens and then END.

        Returns:
            The scalar loss, and the logits [B, T, V] from which the history's loss and accuracy are taken.
            A third item, such as {"depth": depth_loss}, is logged as the column `loss_depth` of history.csv.
        """
        return None

    def layer_states(self, source: Tensor) -> dict[str, Tensor] | None:
        """Override this to let `analyze` probe the model.

        Args:
            source: [B, S], prompts without padding.

        Returns:
            By any name, such as "layer 1", the state [B, S, D] at each token of the prompts.
        """
        return None

    def describe_steps(self, prompt: str) -> list[str] | None:
        """Return the intermediate results that the model holds but does not write, for `explain` to show."""
        return None

    def fit_closed_form(self, problems: Iterable[Problem]) -> None:
        """Called with the training rows instead of training, if there are no epochs."""

    def encode(self, source: Tensor) -> Any:
        """source [B, S] -> the state before any target token."""
        return source, source[:, :0]

    def decode(self, state: Any, tokens: Tensor) -> tuple[Tensor, Any]:
        """Append tokens [B, T] -> their logits [B, T, V], and the state after them."""
        source, earlier = state
        prefix = torch.cat([earlier, tokens], dim=1)
        return self(source, prefix)[:, earlier.shape[1] :], (source, prefix)


class CachingModel(SequenceModel):
    """A model given by `encode` and `decode`, so that training and decoding share one path.

    `decode` must leave the state that it is given unchanged.
    """

    def forward(self, source: Tensor, prefix: Tensor) -> Tensor:
        return self.decode(self.encode(source), prefix)[0]


class OnePassModel(CachingModel):
    """A model that does not read what it has written. Its `encode` gives the logits [B, T, V] of all its tokens."""

    def decode(self, state: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        length = tokens.shape[1]
        # The last token is repeated for as long as the model is asked.
        logits = torch.cat([state, state[:, -1:].expand(-1, length, -1)], dim=1)
        return logits[:, :length], logits[:, length:]


def mask_beyond_context(logits: Tensor, out_of_context: Tensor) -> Tensor:
    """logits [B, T, V], out_of_context [B, T]: such a row can only write padding, and so is unfinished."""
    is_padding = torch.arange(logits.shape[-1], device=logits.device) == PAD
    return torch.where(out_of_context[..., None], torch.where(is_padding, 0.0, -math.inf).to(logits), logits)
