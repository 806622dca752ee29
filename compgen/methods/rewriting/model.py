"""The models of learned rewriting, and the two questions that the loop asks of them."""

import string
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen.data.datasets import PaddedSequences
from compgen.data.vocabulary import END, PAD, Vocabulary
from compgen.decoding.generation import TIE_MARGIN, TextGenerator, Written
from compgen.models.base import IMPOSSIBLE, CachingModel, OnePassModel
from compgen.models.positions import distances, places_in_reading_order
from generator.arithmetic import BASIC_OPERATORS
from generator.formats.rewriting import WHICH, WINDOW, mirrored
from generator.formats.rewriting.columns import HEADER, TEMPLATE_WIDTH, filled_in, in_columns
from generator.formats.rewriting.loop import MARKED, UNMARKED

GAIN = 4.0  # Adam moves a weight by about lr a step, and a logit must move by several units


class Table(nn.Embedding):
    """An embedding that starts near zero and learns quickly."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.01)

    def forward(self, input: Tensor) -> Tensor:
        return GAIN * super().forward(input)


# The models that mark the brackets which are ready. Each maps source [B, S] to logits [B, S, V], zero for padding.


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


# Attention biases that line up digits of like place, wherever and however long their numbers are.


# how far each kind of distance is told apart
_NEAR = 3
_PLACES = 2
_NUMBERS = 6
_KINDS = (_NEAR + 1, 2 * _PLACES + 2, _NUMBERS + 1)
_GAIN = 8.0  # Adam moves a weight by about lr a step, and a bias must move by several units


class DigitBias(nn.Module):
    """Three learned biases per layer and head: by distance in tokens, in digit places, and in numbers.

    A digit's place counts from 1 within its own run of digits, as in Abacus embeddings (McLeish et al. 2024).
    """

    is_digit: Tensor

    def __init__(self, is_digit: list[bool], layers: int, heads: int) -> None:
        super().__init__()
        self.register_buffer("is_digit", torch.tensor(is_digit), persistent=False)
        self.weight = nn.Parameter(torch.randn(layers, heads, sum(_KINDS)) / _GAIN)

    def forward(self, tokens: Tensor, places: Tensor, queries: int) -> list[Tensor]:
        """tokens and their places [B, S], of which the last T = `queries` ask -> [B, H, T, S] for each layer."""
        is_digit = self.is_digit[tokens]
        digit_places = places_in_reading_order(is_digit)
        numbers = (digit_places == 1).cumsum(dim=1)
        near, by_place, by_number = (distances(row[:, -queries:], row) for row in (places, digit_places, numbers))
        by_place = torch.where(is_digit[:, None], by_place.clamp(-_PLACES, _PLACES) + _PLACES, _KINDS[1] - 1)
        kind = (near.clamp(0, _NEAR) * _KINDS[1] + by_place) * _KINDS[2] + by_number.clamp(0, _NUMBERS)
        first, second, third = (_GAIN * self.weight).split(_KINDS, dim=-1)
        tables = (first[..., None, None] + second[..., None, :, None] + third[..., None, None, :]).flatten(2)
        entries = kind.flatten(1)[:, None].expand(-1, tables.shape[1], -1)
        return [table.expand(len(kind), -1, -1).gather(2, entries).unflatten(2, kind.shape[1:]) for table in tables]


# A solver that runs along aligned digit columns. All its tables start empty, and are learned from the step labels.


_BLANK = 10  # the symbol after the digits
_SYMBOLS = 11
_PAIRS = _SYMBOLS**2
_SUBTRACT = BASIC_OPERATORS.index("-")
_DIVIDE = BASIC_OPERATORS.index("/")


class ColumnSolver(OnePassModel):
    """Writes a character under each column, and a template for the bracket's replacement.

    One soft bit passes up the columns. It has room for a carry or a borrow and for nothing else, so what is
    learned on short numbers holds for long ones.
    """

    symbols: Tensor  # [V]: each token's digit, or _BLANK
    operators: Tensor  # [V]: each token's place in BASIC_OPERATORS

    def __init__(self, width: int, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.size = size = len(vocabulary)
        self.minus, self.zero, self.one = vocabulary.encode("-01")
        symbols = [int(token) if token in tuple(string.digits) else _BLANK for token in vocabulary.by_id]
        operators = [max(BASIC_OPERATORS.find(token), 0) for token in vocabulary.by_id]
        self.register_buffer("symbols", torch.tensor(symbols), persistent=False)
        self.register_buffer("operators", torch.tensor(operators), persistent=False)
        self.character = Table(len(BASIC_OPERATORS) * _PAIRS, size)  # while the bit is off
        self.change = Table(len(BASIC_OPERATORS), size * size)  # what each character becomes while it is on
        self.sets_bit = Table(len(BASIC_OPERATORS) * _PAIRS, 1)
        self.keeps_bit = Table(len(BASIC_OPERATORS), size)
        self.signed_template = Table(4 * len(BASIC_OPERATORS), TEMPLATE_WIDTH * size)
        self.operator = Table(len(BASIC_OPERATORS), width)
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
            self.signed_template(signs * len(BASIC_OPERATORS) + operators),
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
        changes = self.change(torch.arange(len(BASIC_OPERATORS), device=pairs.device)).unflatten(1, (self.size, -1))
        changed = plain @ changes.softmax(dim=-1)[operators]
        return plain + bits[..., None] * (changed - plain)

    def _unsigned_template(self, digits: Tensor, pairs: Tensor, operators: Tensor, last_bit: Tensor) -> Tensor:
        """The logits [B, 21 V], from the two lowest columns of digits [B, C, 2] and the last bit [B]."""
        lowest = digits[:, :2].flatten(1) + _SYMBOLS * torch.arange(4, device=digits.device)
        are_single = pairs[:, 1:2] == _PAIRS - 1
        features = self.operator(operators) + self.lowest_digits(lowest).sum(dim=1)
        features = features + self.single_digits(pairs[:, 0]) * are_single + self.last_bit(last_bit[:, None])
        return self.template(features)


# The two models of learned rewriting as one module, so that the one training loop teaches both.


class RewriterState(NamedTuple):
    marking: Tensor  # [M]: the rows that ask for marks
    solving: Tensor  # [B - M]: the others
    marks: Tensor | None  # [M, S, V]: the logits that are still to be given
    solver: Any  # its state, if any row is for it


class RewriterModel(CachingModel):
    """A prompt that ends in `?` goes to the selector, and any other to the solver."""

    def __init__(self, vocabulary: Vocabulary, selector: nn.Module, solver: CachingModel) -> None:
        super().__init__()
        (self.which,) = vocabulary.encode(WHICH)
        self.vocabulary_size = len(vocabulary)
        self.selector = selector
        self.solver = solver

    def encode(self, source: Tensor) -> RewriterState:
        asks_which = source.gather(1, (source != PAD).sum(dim=1, keepdim=True) - 1)[:, 0] == self.which
        marking = asks_which.nonzero()[:, 0]
        solving = (~asks_which).nonzero()[:, 0]
        marks = self.selector(_trimmed(source[marking])) if len(marking) else None
        solver = self.solver.encode(_trimmed(source[solving])) if len(solving) else None
        return RewriterState(marking, solving, marks, solver)

    def decode(self, state: RewriterState, tokens: Tensor) -> tuple[Tensor, RewriterState]:
        length = tokens.shape[1]
        logits = torch.zeros(*tokens.shape, self.vocabulary_size, device=tokens.device)
        if state.marks is not None:
            marks = state.marks[:, :length]
            logits[state.marking] = functional.pad(marks, (0, 0, 0, length - marks.shape[1]))
            state = state._replace(marks=state.marks[:, length:])
        if len(state.solving):
            written, solver = self.solver.decode(state.solver, _trimmed(tokens[state.solving]))
            logits[state.solving, : written.shape[1]] = written
            state = state._replace(solver=solver)
        return logits, state


def _trimmed(tokens: Tensor) -> Tensor:
    """[B, T] without the columns that are all padding, but for the first."""
    return tokens[:, : max(int((tokens != PAD).any(dim=0).sum()), 1)]


# The two questions that the rewriting loop asks of the model.


_ROOM_TO_SOLVE = 5  # long division, the longest working, needs under 4 times its bracket


def mark(writer: TextGenerator, texts: list[str]) -> list[str]:
    """The selector's marks for each text."""
    return _in_one_pass(writer, [text + WHICH for text in texts], lambda model, source: model.selector(source))


def solve_in_columns(writer: TextGenerator, pieces: list[str]) -> list[str]:
    """The column solver's replacement for each piece, or nothing if the piece cannot be laid out in columns."""
    prompts = {piece: prompt for piece in pieces if (prompt := in_columns(piece))}
    outputs = _in_one_pass(writer, list(prompts.values()), lambda model, source: model.solver.encode(source))
    solutions = {piece: filled_in(piece, output) for piece, output in zip(prompts, outputs, strict=True)}
    return [solutions.get(piece, "") for piece in pieces]


def solve_pieces(writer: TextGenerator, pieces: list[str]) -> list[str]:
    """The GPT solver's solution for each piece, or nothing if it has not ended within the room of its own piece."""
    solutions = dict.fromkeys(pieces, "")
    # A solver that runs on makes a few very long pieces. Among the rest, they would lend every piece their room.
    for _, group in groupby(sorted(solutions, key=len), lambda piece: len(piece).bit_length()):
        alike = list(group)
        roomy = replace(writer, max_tokens=_ROOM_TO_SOLVE * len(alike[-1]))
        for piece, output in zip(alike, roomy.generate(list(map(mirrored, alike))), strict=True):
            if output.finished and len(output.text) < _ROOM_TO_SOLVE * len(piece):
                solutions[piece] = mirrored(output.text)
    return [solutions[piece] for piece in pieces]


def _in_one_pass(writer: TextGenerator, prompts: list[str], logits_of: Callable[[Any, Tensor], Tensor]) -> list[str]:
    """For a part that does not read what it writes. `logits_of` maps the model and source [B, S] to [B, T, V]."""

    def write(sources: PaddedSequences, rows: Tensor) -> Written:
        logits = logits_of(writer.model, sources.take(rows))
        top = logits.topk(2)
        ids = top.indices[..., 0].masked_fill(~logits.any(dim=-1), PAD)  # a selector gives zeros for padding
        has_ended = (ids <= END).cumsum(dim=1) > (ids == END).long()
        close = (top.values[..., 0] - top.values[..., 1] < TIE_MARGIN) & ~has_ended
        return ids.tolist(), close.any(dim=1).tolist()

    return [output.text if output.finished else "" for output in writer.in_batches(prompts, write)]
