"""The two questions that the rewriting loop asks of the model."""

from dataclasses import replace
from itertools import groupby

import torch
from torch import Tensor

from compgen.decoding.generation import TIE_MARGIN, TextGenerator, Written
from compgen.nn.batch import PaddedSequences
from compgen.vocabulary import PAD, START
from generator.formats.rewriting.format import WHICH, mirrored

_ROOM_TO_SOLVE = 5  # long division, the longest working, needs under 4 times its bracket


def mark(writer: TextGenerator, texts: list[str]) -> list[str]:
    """The selector's marks for each text. It does not read what it writes, so one pass gives them all."""

    def tag(sources: PaddedSequences, rows: Tensor) -> Written:
        source = sources.take(rows)
        top = writer.model(source, torch.full_like(source, START)).topk(2)
        close = (top.values[..., 0] - top.values[..., 1] < TIE_MARGIN) & (source != PAD)
        return top.indices[..., 0].masked_fill(source == PAD, PAD).tolist(), close.any(dim=1).tolist()

    outputs = writer.in_batches([text + WHICH for text in texts], tag)
    return [output.text if output.finished else "" for output in outputs]


def solve_pieces(writer: TextGenerator, pieces: list[str]) -> list[str]:
    """Each solution, or nothing if it has not ended within the room of its own piece."""
    solutions = dict.fromkeys(pieces, "")
    # A solver that runs on makes a few very long pieces. Among the rest, they would lend every piece their room.
    for _, group in groupby(sorted(solutions, key=len), lambda piece: len(piece).bit_length()):
        alike = list(group)
        roomy = replace(writer, max_tokens=_ROOM_TO_SOLVE * len(alike[-1]))
        for piece, output in zip(alike, roomy.generate(list(map(mirrored, alike))), strict=True):
            if output.finished and len(output.text) < _ROOM_TO_SOLVE * len(piece):
                solutions[piece] = mirrored(output.text)
    return [solutions[piece] for piece in pieces]
