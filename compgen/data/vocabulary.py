"""Text to token ids and back. An unknown token is an error, never a substitution."""

import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from compgen.data.prompts import Prompter
from generator.arithmetic import ALPHABET
from generator.common.errors import InputError, excerpt
from generator.formats import Format
from generator.tokens import CHUNKS, WORDS, answer_unit, input_unit, split_text

PAD = 0
START = 1
END = 2
SPECIALS = 3
_SPECIAL_NAMES = ("<pad>", "<start>", "<end>")
_MARKS = {"\x02": START, "\x03": END}  # how a solved example within a prompt spells them


class TrainedOn(NamedTuple):
    """What scoring must know of the training rows."""

    format: Format
    longest_target: int  # in tokens, END included
    constant: str | None  # their commonest answer


@dataclass(frozen=True)
class Vocabulary:
    """A model's tokens and their ids. `Architecture.build_for` is given it, and a loaded run has it as `vocabulary`.

    Ids 0, 1 and 2 are `pad_id`, `start_id` and `end_id`. `len(vocabulary)` counts them too.
    """

    pad_id: ClassVar[int] = PAD
    start_id: ClassVar[int] = START
    end_id: ClassVar[int] = END

    unit: str  # "characters", "words", "chunks", or one for each side, as in "characters-to-words"
    tokens: tuple[str, ...]  # their ids follow those of PAD, START and END
    # A dataset sets it, so that `evaluate` cannot ask a model in another format than the one it has learned.
    trained_on: TrainedOn | None = field(default=None, compare=False, repr=False, kw_only=True)
    prompter: Prompter | None = field(default=None, repr=False, kw_only=True)  # of a language model
    is_fixed: ClassVar[bool] = False  # True for a model's own tokenizer, which can spell any text

    @classmethod
    def covering(cls, used: set[str], unit: str) -> "Vocabulary":
        """All arithmetic shares the published vocabulary, whichever of its characters it uses."""
        if unit == "characters" and used <= set(ALPHABET):
            return cls(unit, tuple(ALPHABET))
        return cls(unit, tuple(sorted(used)))

    def __len__(self) -> int:
        return SPECIALS + len(self.tokens)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return _MARKS | {token: number for number, token in enumerate(self.tokens, SPECIALS)}

    @property
    def by_id(self) -> list[str]:
        """The text of each token, in the order of their ids."""
        return [*_SPECIAL_NAMES, *self.tokens]

    @property
    def is_digit(self) -> list[bool]:
        """For each id, whether its token is one of 0 to 9."""
        return [token in tuple(string.digits) for token in self.by_id]

    def encode(self, text: str) -> list[int]:
        """Return the ids of a target's tokens, without END. An unknown token raises InputError."""
        return self._encode(text, answer_unit(self.unit))

    def _encode(self, text: str, unit: str) -> list[int]:
        try:
            return list(map(self._ids.__getitem__, split_text(text, unit)))
        except KeyError as error:
            known = excerpt(" ".join(self.tokens) if unit == CHUNKS else self.join(self.tokens), 100)
            raise InputError(
                f"unknown {unit[:-1]} {error.args[0]!r} in {excerpt(text)}; this model knows only {known}"
            ) from None

    def decode(self, ids: Iterable[int]) -> str:
        """Return the text of these ids, without any padding, START or END among them."""
        return self.join([self.tokens[number - SPECIALS] for number in ids if number >= SPECIALS])

    def encode_prompt(self, prompt: str) -> list[int]:
        """Return the ids that the model reads as `source`. An unknown token raises InputError."""
        return self._encode(prompt, input_unit(self.unit))

    def sequence(self, prompt: str, target: str) -> tuple[list[int], int]:
        """An example as a causal model meets it, and the number of tokens before its target."""
        ids = [*self.encode_prompt(prompt), START]
        return [*ids, *self.encode(target), END], len(ids)

    def solved(self, prompt: str, target: str) -> str:
        """An example as text to put before a prompt."""
        if self.prompter:
            return self.prompter.solved(prompt, target)
        start, end = _MARKS
        return prompt + start + target + end

    def split(self, text: str) -> Sequence[Any]:
        """A target's tokens, known or not."""
        return split_text(text, answer_unit(self.unit))

    def split_prompt(self, prompt: str) -> Sequence[Any]:
        """A prompt's tokens, with any that the model adds to it."""
        return split_text(prompt, input_unit(self.unit))

    def join(self, tokens: Sequence[Any]) -> str:
        return (" " if answer_unit(self.unit) == WORDS else "").join(tokens)
