"""Reading the number that a model wrote."""

import re

_NUMERAL = re.compile(r"(-?)0*([0-9]+(?:\.[0-9]+)?)")


def read_numeral(text: str) -> str | None:
    """Without leading zeros, or None if the text is anything but one number."""
    if not (numeral := _NUMERAL.fullmatch(text)):
        return None
    return numeral[2] if numeral[2] == "0" else numeral[1] + numeral[2]
