"""The rewriting loop: it cuts out what is marked and pastes in what is written. It reads no bracket and no number."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

MARKED = "1"
UNMARKED = "0"
# Bounds on a loop that would never end, per character of the problem; numbers of six digits stay within them.
_ROUNDS = 10
_GROWTH = 25

Mark = Callable[[list[str]], list[str]]  # texts -> a tag per character of each
Solve = Callable[[list[str]], list[str]]  # pieces -> any working, "=", and the replacement; empty if there is none

_RUN = re.compile(f"{MARKED}+")
_REWRITE = re.compile(r"\[([^=\]]*)=([^\]]*)\]")


@dataclass
class Trace:
    """A line per round, with each rewrite as [piece=replacement], and then the text in which nothing was marked."""

    problem: str
    text: str
    room: int = 1  # multiplies the bounds on rounds and growth
    lines: list[str] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)
    finished: bool = False

    def __post_init__(self) -> None:
        # For each character, the pieces that it was written in place of, and those that they were.
        self._origins: list[frozenset[str]] = [frozenset()] * len(self.text)

    def __str__(self) -> str:
        return "\n".join(self.lines)

    def advance(self, spans: list[tuple[int, int]], solutions: dict[str, str]) -> bool:
        """Returns whether there is a further round."""
        line = ""
        text = ""
        done = 0
        replacements = []
        origins = []
        recurs = False
        for start, end in spans:
            between = self.text[done:start]
            piece = self.text[start:end]
            replacements.append(replacement_in(solutions[piece]))
            inherited = self._origins[start] & self._origins[end - 1]
            recurs |= piece in inherited  # a piece within its own working would come back for ever
            origins += self._origins[done:start] + [inherited | {piece}] * len(replacements[-1])
            line = f"{line}{between}[{piece}={solutions[piece]}]"
            text = text + between + replacements[-1]
            done = end
        self.lines.append(line + self.text[done:])
        self.seen.add(self.text)
        self.text = text + self.text[done:]
        self.finished = not spans
        self._origins = origins + self._origins[done:]
        size = self.room * len(self.problem)
        is_bounded = len(self.lines) < _ROUNDS * size and len(self.text) < _GROWTH * size
        return all(replacements) and self.text not in self.seen and not recurs and is_bounded


def rewrite(problems: list[str], mark: Mark, solve: Solve, room: int = 1) -> list[Trace]:
    """Each distinct piece is solved once. `room` multiplies the bounds on a loop that would never end."""
    traces = under_way = [Trace(problem, problem, room) for problem in problems]
    solutions: dict[str, str] = {}
    while under_way:
        tags = mark([trace.text for trace in under_way])
        marked = [
            (trace, [run.span() for run in _RUN.finditer(row[: len(trace.text)])])
            for trace, row in zip(under_way, tags, strict=True)
        ]
        pieces = dict.fromkeys(trace.text[start:end] for trace, spans in marked for start, end in spans)
        unsolved = [piece for piece in pieces if piece not in solutions]
        solutions.update(zip(unsolved, solve(unsolved), strict=True))
        under_way = [trace for trace, spans in marked if trace.advance(spans, solutions)]
    return traces


def replacement_in(solution: str) -> str:
    """Without the working before it."""
    return solution.rpartition("=")[2]


def rewrites_in(trace: str) -> Iterator[tuple[str, str]]:
    """Each piece and its replacement, in the order they were made."""
    return ((piece, replacement_in(solution)) for piece, solution in _REWRITE.findall(trace))


def places_in(trace: str) -> Iterator[tuple[int, int]]:
    """The start and end in the trace of each of `rewrites_in`."""
    return (found.span() for found in _REWRITE.finditer(trace))
