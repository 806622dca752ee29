"""The models that mark the brackets which are ready. Each maps source [B, S] to logits [B, S, V], zero for padding."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.nn.base import IMPOSSIBLE
from compgen.vocabulary import END, PAD, Vocabulary
from generator.formats.rewriting.format import WINDOW
from generator.formats.rewriting.loop import MARKED, UNMARKED

from .table import Table

_LENGTHS = range(len("(1 + 1)"), WINDOW + 1)  # of a ready bracket, in tokens
_PATTERNS = 2  # of each length
_BIAS = -2.0  # so that a token fits a place in a pattern only if training has shown that it does


class LSTMSelector(nn.Module):
    """Tags each token from an LSTM's reading of the text in each direction."""

    def __init__(self, hidden: int, vocabulary_size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, hidden)
        self.onward = nn.LSTM(hidden, hidden, batch_first=True)
        self.backward = nn.LSTM(hidden, hidden, batch_first=True)
        self.output = nn.Linear(2 * hidden, vocabulary_size)

    def forward(self, source: Tensor) -> Tensor:
        is_token = source != PAD
        embedded = self.embedding(source)
        # Each row is turned round within its own length, so that no state crosses padding.
        turned = (is_token.sum(dim=1, keepdim=True) - 1 - torch.arange(source.shape[1]).to(source)) % source.shape[1]
        turned = turned[..., None].expand_as(embedded)
        from_right = self.backward(embedded.gather(1, turned))[0].gather(1, turned)
        return self.output(torch.cat([self.onward(embedded)[0], from_right], dim=-1)) * is_token[..., None]


class WindowSelector(nn.Module):
    """Reads each number as one token, and matches every stretch of seven to nine tokens against learned patterns.

    A stretch scores as low as its worst-fitting token, and a token as high as the best stretch that holds it.
    So the rest of the text cannot mislead it.
    """

    is_digit: Tensor  # [V]

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        (self.marked,) = vocabulary.encode(MARKED)
        (self.unmarked,) = vocabulary.encode(UNMARKED)
        (self.number,) = vocabulary.encode("0")
        self.register_buffer("is_digit", torch.tensor(vocabulary.is_digit), persistent=False)
        self.fits = nn.ModuleList(Table(length * len(vocabulary), _PATTERNS) for length in _LENGTHS)

    def forward(self, source: Tensor) -> Tensor:
        is_digit = self.is_digit[source]
        continues_number = is_digit & functional.pad(is_digit[:, :-1], (1, 0))
        places = (~continues_number).cumsum(dim=1) - 1
        tokens = torch.zeros_like(source).scatter(1, places, source.masked_fill(is_digit, self.number))
        logits = torch.full((*source.shape, len(self.is_digit)), IMPOSSIBLE, device=source.device)
        logits[..., self.marked] = self._scores(tokens).gather(1, places)
        logits[..., self.unmarked] = 0.0
        is_token = source != PAD
        is_last = is_token & ~functional.pad(is_token[:, 1:], (0, 1))
        logits[..., END] = torch.where(is_last, -IMPOSSIBLE, IMPOSSIBLE)
        return logits * is_token[..., None]

    def _scores(self, tokens: Tensor) -> Tensor:
        """tokens [B, S] -> [B, S], above zero for a token that is marked."""
        windows = functional.pad(tokens, (0, WINDOW - 1), value=PAD).unfold(1, WINDOW, 1)
        entries = windows + len(self.is_digit) * torch.arange(WINDOW, device=tokens.device)
        covering = []
        for length, fits in zip(_LENGTHS, self.fits, strict=True):
            by_pattern = -(-_BIAS - fits(entries[..., :length])).logsumexp(dim=2)
            by_start = by_pattern.logsumexp(dim=2)
            covering.append(functional.pad(by_start, (length - 1, 0), value=IMPOSSIBLE).unfold(1, length, 1))
        return torch.cat(covering, dim=-1).logsumexp(dim=-1)
