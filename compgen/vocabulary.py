"""Text to token ids and back. An unknown token is an error, never a substitution."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from generator.arithmetic import ALPHABET
from generator.errors import InputError, excerpt

PAD, START, END = 0, 1, 2
_SPECIALS = 3


def split_tokens(text: str, unit: str) -> Sequence[str]:
    return text.split() if unit == "words" else text


def join_tokens(tokens: Iterable[str], unit: str) -> str:
    return (" " if unit == "words" else "").join(tokens)


@dataclass(frozen=True)
class Vocabulary:
    unit: str  # "characters" or "words"
    tokens: tuple[str, ...]  # their ids follow those of PAD, START and END

    @classmethod
    def covering(cls, used: set[str], unit: str) -> "Vocabulary":
        """All arithmetic shares the published vocabulary, whichever of its characters it uses."""
        if unit == "characters" and used <= set(ALPHABET):
            return cls(unit, tuple(ALPHABET))
        return cls(unit, tuple(sorted(used)))

    def __len__(self) -> int:
        return _SPECIALS + len(self.tokens)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self.tokens, _SPECIALS)}

    def encode(self, text: str) -> list[int]:
        try:
            return list(map(self._ids.__getitem__, split_tokens(text, self.unit)))
        except KeyError as error:
            known = excerpt(join_tokens(self.tokens, self.unit), 100)
            raise InputError(
                f"unknown {self.unit[:-1]} {error.args[0]!r} in {excerpt(text)}; this model knows only {known}"
            ) from None

    def decode(self, ids: Iterable[int]) -> str:
        """The text of ordinary tokens; the caller has cut off END and what follows."""
        return join_tokens((self.tokens[number - _SPECIALS] for number in ids), self.unit)
