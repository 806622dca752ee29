"""Decoders, and the generation that they drive a model with."""

from typing import NamedTuple


class Output(NamedTuple):
    """What a model wrote for one prompt. A decoder returns one for each.

    Attributes:
        text: the output, without its end mark.
        finished: False if the model never wrote the end mark, which makes the answer unreadable.
    """

    text: str
    finished: bool = True
