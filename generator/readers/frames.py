"""Read a pandas DataFrame by the same rules as a file."""

from typing import TYPE_CHECKING

from generator.common import limits
from generator.common.errors import InputError
from generator.readers import DataFile
from generator.readers.columns import Columns
from generator.readers.location import Location
from generator.readers.own_formats import read_back
from generator.readers.rows import to_problems
from generator.readers.source import Source

if TYPE_CHECKING:
    import pandas as pd

FRAME = "DataFrame"  # what messages and results call it


def read_frame(frame: "pd.DataFrame", columns: Columns, plain: bool = False, arithmetic: bool = True) -> DataFile:
    """Read the rows as `read_problems` does. Messages count them from 1, whatever the frame's index."""
    if len(frame) > limits.ROWS:
        raise InputError(f"the {FRAME} has more than the limit of {limits.ROWS:,} rows")
    if frame.columns.has_duplicates:
        raise InputError(f"two columns of the {FRAME} have the same name; rename one")
    source = Source(Location(file=FRAME), columns, arithmetic)
    source.unit = "row"
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    records = ({str(column): value for column, value in row.items()} for row in rows)
    problems = to_problems(enumerate(records, 1), source)
    if not problems:
        raise InputError(f"the {FRAME} holds no rows")
    return DataFile(read_back(problems, source, plain), source.describe_changes())
