"""JSON, JSON Lines and Parquet."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from generator.common import limits
from generator.common.errors import InputError, suggest
from generator.readers.columns import HeaderNames, column_name
from generator.readers.source import Records, Source, location_option

_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*[{\]]|\[\s*\[\s*")')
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
    values = json_values(text, source)
    opening = list(islice(values, 2))
    rows = 0
    # Nearly always, every object has the keys of the first, and is a row if that is one.
    first = opening[0][1] if opening else None
    row_keys = list(first) if first and _is_row(first, source) else None
    for line, value in chain(opening, values):
        if isinstance(value, dict) and list(value) != row_keys:
            value = _listed_rows(value, source, is_alone=len(opening) == 1)
        if isinstance(value, list) and len(opening) > 1 and value and not isinstance(value[0], dict | list):
            value = _by_position(value)
        if isinstance(value, list):
            source.unit = "row"
            if _are_row_numbers(value):
                raise _row_numbers_error(source)
        for item in value if isinstance(value, list) else [value]:
            rows += 1
            number = rows if source.unit == "row" else line
            if not isinstance(item, dict | list):
                raise source.error(number, 'expected an object such as {"input": "2+3", "output": "5"}')
            yield number, item if isinstance(item, dict) else _by_position(item)


def lists_in(document: dict[str, Any]) -> dict[str, list[Any]]:
    """Return the lists in a JSON object and in the objects directly inside it, by key or dotted path."""
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    for key, value in document.items():
        if isinstance(value, dict):
            lists |= {f"{key}.{inner}": items for inner, items in value.items() if isinstance(items, list)}
    return lists


def _listed_rows(document: dict[str, Any], source: Source, is_alone: bool) -> Any:
    """Return an object's list of rows or, if it has none, the object itself, which is then a row."""
    if _is_row(document, source):
        return document
    lists = lists_in(document)
    if (key := _chosen_key(source)) is not None:
        if key not in lists:
            raise InputError(f"{source.path} has no list under {key!r}. {suggest(key, lists)}")
        return lists[key]
    found = [name for name, items in lists.items() if any(_has_columns(item, source) for item in items[:10])]
    if is_alone and not found:
        found = [name for name, items in lists.items() if items and isinstance(items[0], dict | list)]
        # The published files keep their rows under "data".
        found = [name for name in lists if column_name(name) == "data"] or found
    # Where the columns have no meaning yet, the caller sorts out which rows it wants.
    if isinstance(source.columns, HeaderNames):
        if found:
            return [item for name in found for item in lists[name]]
        if is_alone and not lists:
            return [_keyed_row(key, value) for key, value in document.items()]
    if len(found) > 1:
        option = location_option(file=source.path, key=found[0])
        listed = " and ".join(map(repr, found))
        raise InputError(f"{source.path} has rows under {listed}; to read the first, give {option}")
    if is_alone and not found and lists and all(map(_are_row_numbers, filter(None, lists.values()))):
        raise _row_numbers_error(source, key=next(iter(lists)))
    return lists[found[0]] if found else document


def _keyed_row(key: str, value: Any) -> dict[str, Any]:
    return {"key": key, **value} if isinstance(value, dict) else {"column_1": key, "column_2": value}


def _chosen_key(source: Source) -> str | None:
    """Return the key under which the user says that the rows are. Beside `rows`, it refers to that file instead."""
    return None if source.location.rows else source.location.key


def _is_row(value: Any, source: Source) -> bool:
    return _chosen_key(source) is None and _has_columns(value, source)


def _has_columns(item: Any, source: Source) -> bool:
    return isinstance(item, dict) and source.columns.are_among(list(map(column_name, item)))


def _by_position(items: list[Any]) -> dict[str, Any]:
    return {f"column_{position}": item for position, item in enumerate(items, 1)}


def _are_row_numbers(items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, str) and item.isdecimal() for item in items)


def _row_numbers_error(source: Source, **key: str) -> InputError:
    option = location_option(file="DATA", rows=source.path, **key)
    return InputError(
        f"{source.path} holds row numbers (indices), not rows. To take those rows from a file DATA, give {option}"
    )


def json_values(text: str, source: Source) -> Iterator[tuple[int, Any]]:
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
