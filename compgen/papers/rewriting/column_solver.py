"""A solver that runs along aligned digit columns. All its tables start empty, and are learned from the step labels."""

import string

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.nn.base import IMPOSSIBLE, OnePassModel
from compgen.vocabulary import END, PAD, Vocabulary
from generator.arithmetic import OPERATORS
from generator.formats.rewriting.columns import HEADER, TEMPLATE_WIDTH

from .table import GAIN, Table

_BLANK = 10  # the symbol after the digits
_SYMBOLS = 11
_PAIRS = _SYMBOLS**2
_SUBTRACT = OPERATORS.index("-")
_DIVIDE = OPERATORS.index("/")


class ColumnSolver(OnePassModel):
    """Writes a character under each column, and a template for the bracket's replacement.

    One soft bit passes up the columns. It has room for a carry or a borrow and for nothing else, so what is
    learned on short numbers holds for long ones.
    """

    symbols: Tensor  # [V]: each token's digit, or _BLANK
    operators: Tensor  # [V]: each token's place in OPERATORS

    def __init__(self, width: int, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.size = size = len(vocabulary)
        self.minus, self.zero, self.one = vocabulary.encode("-01")
        symbols = [int(token) if token in tuple(string.digits) else _BLANK for token in vocabulary.by_id]
        operators = [max(OPERATORS.find(token), 0) for token in vocabulary.by_id]
        self.register_buffer("symbols", torch.tensor(symbols), persistent=False)
        self.register_buffer("operators", torch.tensor(operators), persistent=False)
        self.character = Table(len(OPERATORS) * _PAIRS, size)  # while the bit is off
        self.change = Table(len(OPERATORS), size * size)  # what each character becomes while it is on
        self.sets_bit = Table(len(OPERATORS) * _PAIRS, 1)
        self.keeps_bit = Table(len(OPERATORS), size)
        self.signed_template = Table(4 * len(OPERATORS), TEMPLATE_WIDTH * size)
        self.operator = Table(len(OPERATORS), width)
        self.lowest_digits = Table(4 * _SYMBOLS, width)
        self.single_digits = Table(_PAIRS, width)
        self.last_bit = nn.Linear(1, width)
        self.template = nn.Sequential(
            nn.GELU(), nn.Linear(width, width), nn.GELU(), nn.Linear(width, TEMPLATE_WIDTH * size)
        )

    def encode(self, source: Tensor) -> Tensor:
        """source [B, 3 + 2 C] -> the logits [B, 21 + 2 C + 1, V] of the template, the columns and the end mark."""
        columns = source[:, HEADER:].unflatten(1, (-1, 2))
        is_column = columns[..., 0] != PAD
        digits = self.symbols[columns]
        pairs = digits[..., 0] * _SYMBOLS + digits[..., 1]
        operators = self.operators[source[:, 1]]
        bits = self._bits(digits[:, :-1], operators, is_column[:, 1:])
        signs = 2 * (source[:, 0] == self.minus) + (source[:, 2] == self.minus)
        template = torch.where(
            signs[:, None] > 0,
            self.signed_template(signs * len(OPERATORS) + operators),
            self._unsigned_template(digits, pairs, operators, bits[:, -1].detach()),
        )
        ids = torch.arange(self.size, device=source.device)
        carries = bits[..., None] * (ids == self.one) + (1 - bits[..., None]) * (ids == self.zero)
        written = torch.stack([carries, self._line(pairs, operators, bits.detach())], dim=2).flatten(1, 2)
        logits = torch.cat([template.unflatten(1, (-1, self.size)), written.clamp(min=1e-9).log()], dim=1)
        # The layout fixes an output's length, so the end mark is not learned.
        has_ended = functional.pad(functional.pad(source[:, HEADER:] == PAD, (TEMPLATE_WIDTH, 0)), (0, 1), value=True)
        logits = functional.pad(logits, (0, 0, 0, 1)).masked_fill(ids <= END, IMPOSSIBLE)
        return torch.where(has_ended[..., None], IMPOSSIBLE * (ids != END), logits)

    def _bits(self, digits: Tensor, operators: Tensor, is_column: Tensor) -> Tensor:
        """digits [B, C - 1, 2], without the spare column -> [B, C], the bit that enters each column."""
        # A comparison is a subtraction's borrow, so division shares those tables.
        operators = operators.masked_fill(operators == _DIVIDE, _SUBTRACT)
        digits = digits.masked_fill(digits == _BLANK, 0)
        entries = operators[:, None] * _PAIRS + digits[..., 0] * _SYMBOLS + digits[..., 1]
        if_off = self.sets_bit(entries)[..., 0]
        characters = self.character(entries).detach().softmax(dim=-1)
        if_on = if_off + GAIN * (characters * self.keeps_bit(operators)[:, None]).sum(dim=-1)
        if_off = if_off.sigmoid().masked_fill(~is_column, 0.0)
        if_on = if_on.sigmoid().masked_fill(~is_column, 1.0)
        bits = [torch.zeros_like(if_off[:, 0])]
        for off, on in zip(if_off.unbind(1), if_on.unbind(1), strict=True):
            bits.append(off + bits[-1] * (on - off))
        return torch.stack(bits, dim=1)

    def _line(self, pairs: Tensor, operators: Tensor, bits: Tensor) -> Tensor:
        """pairs and bits [B, C] -> probabilities [B, C, V]."""
        plain = self.character(operators[:, None] * _PAIRS + pairs).softmax(dim=-1)
        changes = self.change(torch.arange(len(OPERATORS), device=pairs.device)).unflatten(1, (self.size, -1))
        changed = plain @ changes.softmax(dim=-1)[operators]
        return plain + bits[..., None] * (changed - plain)

    def _unsigned_template(self, digits: Tensor, pairs: Tensor, operators: Tensor, last_bit: Tensor) -> Tensor:
        """The logits [B, 21 V], from the two lowest columns of digits [B, C, 2] and the last bit [B]."""
        lowest = digits[:, :2].flatten(1) + _SYMBOLS * torch.arange(4, device=digits.device)
        are_single = pairs[:, 1:2] == _PAIRS - 1
        features = self.operator(operators) + self.lowest_digits(lowest).sum(dim=1)
        features = features + self.single_digits(pairs[:, 0]) * are_single + self.last_bit(last_bit[:, None])
        return self.template(features)
