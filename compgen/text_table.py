"""Aligned columns of plain text, which read the same on a terminal and in a log."""

from collections.abc import Container, Sequence


def text_table(header: Sequence[str], rows: Sequence[Sequence[object]], right_aligned: Container[int] = ()) -> str:
    cells = [[_visible(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    aligners = [str.rjust if column in right_aligned else str.ljust for column in range(len(header))]
    return "\n".join(
        "  ".join(align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True)).rstrip()
        for row in cells
    )


def _visible(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]
