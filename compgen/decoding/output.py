"""What a decoder returns."""

from typing import NamedTuple


class Output(NamedTuple):
    text: str
    finished: bool = True  # False if the model never wrote END, which makes the answer unreadable
