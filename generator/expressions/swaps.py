"""Expressions that differ only in the order of the sides of a + or a *."""

from collections.abc import Iterator

from generator.arithmetic import try_parse


def up_to_swaps(text: str) -> str:
    """A text that is the same for two expressions if swapping sides of + and * turns one into the other."""
    expression = try_parse(text)
    return expression.bracketed(sort_sides=True) if expression else text


def single_swaps(text: str) -> Iterator[str]:
    """Each other text that swapping the sides of one + or * gives. `text` is spelled as the generator spells it."""
    starts: list[int] = []
    signs: list[int] = []
    for place, character in enumerate(text):
        if character == "(":
            starts.append(place + 1)
        elif character == ")" and starts and signs:
            start = starts.pop()
            sign = signs.pop()
            left = text[start : sign - 1]
            right = text[sign + 2 : place]
            if text[sign] in "+*" and left != right:
                yield f"{text[:start]}{right} {text[sign]} {left}{text[place:]}"
        elif text[place - 1 : place + 2 : 2] == "  " and not character.isdigit():
            signs.append(place)
