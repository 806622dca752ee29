"""The two questions that the rewriting loop asks of the model."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from typing import Any

from torch import Tensor

from compgen.decoding.generation import TIE_MARGIN, TextGenerator, Written
from compgen.nn.batch import PaddedSequences
from compgen.vocabulary import END, PAD
from generator.formats.rewriting.columns import filled_in, in_columns
from generator.formats.rewriting.format import WHICH, mirrored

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
