"""Lines that are no problems, in a file of arithmetic: titles, totals and footers."""

import re

from generator.common.errors import excerpt
from generator.problem import Problem
from generator.readers.source import Source

_TITLE = re.compile(r"[^\W\d]{3,}[\s,:].*")
_FEW = 3


def without_strays(problems: list[Problem], others: dict[int, int], source: Source) -> list[Problem]:
    """Pass over titles at the top, and refuse any other row of words alone.

    `others` maps the index of each row that is not arithmetic to its line. Where they are more than
    a few, the file is a mixture on purpose.
    """
    if len(others) > max(_FEW, len(problems) / 50) or 2 * len(others) >= len(problems):
        return problems
    titles = 0
    for index, number in others.items():
        text = problems[index].input
        has_digits = any(map(str.isdigit, text))
        if index == titles and (not has_digits or _TITLE.fullmatch(text)):
            source.note("title lines passed over", number, text)
            titles += 1
        elif not has_digits:
            raise source.error(number, f"{excerpt(text)} looks like a total or a remark among sums; remove the row")
    return problems[titles:]
