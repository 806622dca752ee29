"""JSON, JSON Lines and Parquet."""

import json
import re
from collections.abc import Iterator
from typing import Any

from generator.common import limits
from generator.common.errors import InputError
from generator.readers.columns import column_name
from generator.readers.source import Records, Source

_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*[{\]])')
_GAP = re.compile(r"(?:[\s,]+|(?:#|//)[^\n]*)*")  # between top-level values


def try_json(text: str, source: Source) -> Records | None:
    if source.suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text):
        return _json_records(text, source)
    return None


def read_parquet(content: bytes, source: Source) -> Records:
    import pyarrow
    import pyarrow.parquet

    source.unit = "row"
    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        if file.metadata.num_rows > limits.ROWS:
            raise InputError(f"{source.path} has more than the limit of {limits.ROWS:,} rows")
        if len(set(file.schema_arrow.names)) < len(file.schema_arrow.names):
            raise InputError(f"{source.path}: two columns have the same name; rename one")
        rows = size = 0
        for batch in file.iter_batches(batch_size=1024):
            size += batch.nbytes
            if size > limits.DATA_FILE_BYTES:
                raise InputError(
                    f"{source.path} unpacks to more than the limit of {limits.DATA_FILE_BYTES >> 20:,} MiB"
                )
            yield from enumerate(batch.to_pylist(), rows + 1)
            rows += len(batch)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{source.path} is not a readable Parquet file ({error}); copy it again") from None


def _json_records(text: str, source: Source) -> Records:
    rows = 0
    for line, value in _json_values(text, source):
        if isinstance(value, dict) and not source.columns.are_among([column_name(key) for key in value]):
            value = _listed_rows(value, source)
        if isinstance(value, list):
            source.unit = "row"
        for item in value if isinstance(value, list) else [value]:
            rows += 1
            number = rows if source.unit == "row" else line
            if not isinstance(item, dict):
                raise source.error(number, 'expected an object such as {"input": "2+3", "output": "5"}')
            yield number, item


def _listed_rows(document: dict[str, Any], source: Source) -> Any:
    """The rows under "data", as the published files hold them; failing that, the document is itself a row."""
    lists = {key: items for key, items in document.items() if isinstance(items, list)}
    name = next((key for key in lists if column_name(key) == "data"), None)
    for key, items in lists.items():
        is_row = items and isinstance(items[0], dict) and source.columns.are_among(list(map(column_name, items[0])))
        if is_row and key != name:
            raise InputError(
                f'{source.path} has rows under {key!r}; keep one split per file, as a list or under "data"'
            )
    return document if name is None else lists[name]


def _json_values(text: str, source: Source) -> Iterator[tuple[int, Any]]:
    """One document, or one a line. Numbers stay text, so no digit is lost."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None, object_pairs_hook=_unique)
    start = end = 0
    line = 1
    while (following := _skip_gap(text, end)) < len(text):
        line += text.count("\n", start, following)
        start = following
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            hint = "check its quotes, commas and brackets, and that the file is complete"
            raise InputError(f"{source.path}, line {error.lineno}: not valid JSON ({error.msg}); {hint}") from None
        except RecursionError:
            raise InputError(f"{source.path}, line {line}: the JSON nests past the limit; flatten it") from None
        except KeyError as error:
            raise InputError(f"{source.path}, from line {line}: the key {error} is repeated; keep one") from None
        yield line, value


def _skip_gap(text: str, start: int) -> int:
    gap = _GAP.match(text, start)
    return gap.end() if gap else start


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise KeyError(key)
            seen.add(key)
    return mapping
