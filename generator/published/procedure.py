"""The authors' sampling procedure, faults included, call for call of the random generator."""

import hashlib
import json
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from generator.arithmetic import OPERATORS, parse
from generator.common.checksums import write_checksums
from generator.common.errors import InputError
from generator.common.storage import write_file
from generator.expressions.sampler import published_fields
from generator.published.release import FILES, FOLDER, PublishedBucket, PublishedFile

_CAP = 10_000


class _Node(NamedTuple):
    value: int
    left: "_Node | None" = None
    operator: str = ""
    right: "_Node | None" = None


class _BadDivision(Exception):
    pass


@cache
def rebuild() -> dict[str, bytes]:
    """Every file's bytes by name, checked against the authors' hashes."""
    seen: set[str] = set()
    contents = {}
    for file in FILES:
        contents[file.name] = json.dumps(_document(file, seen), indent=2).encode()
        if hashlib.sha256(contents[file.name]).hexdigest() != file.sha256:
            raise InputError(
                f"{file.name} as rebuilt does not have the authors' hash: this Python's `random` module "
                "differs from that of CPython 3.11; use CPython 3.11"
            )
    return contents


def write_published(out: Path) -> Path:
    folder = out / FOLDER
    for name, content in rebuild().items():
        if (folder / name).exists() and (folder / name).read_bytes() != content:
            raise InputError(f"{folder / name} exists and is not the published file; delete it or change --out")
    for name, content in rebuild().items():
        write_file(folder / name, content)
    write_checksums(folder, {file.name: file.sha256 for file in FILES})
    return folder


def _document(file: PublishedFile, seen: set[str]) -> dict[str, Any]:
    rows: list[dict[str, Any]] = []
    buckets = []
    for bucket in file.buckets:
        accepted, attempts = fill_bucket(bucket, seen)
        rows += accepted
        outline = {"ops": bucket.ops, "depth": bucket.depth, "shape": bucket.shape, "count": bucket.rows}
        buckets.append({**outline, "rejection_rate": (attempts - bucket.rows) / attempts})
    counts = {operator: sum(row["operator_counts"][operator] for row in rows) for operator in OPERATORS}
    fractions = {operator: count / sum(counts.values()) for operator, count in counts.items()}
    return {
        "study": file.study,
        "split": file.split,
        "buckets": buckets,
        "seed": [bucket.seed for bucket in file.buckets],
        "generator_commit": file.commit,
        "timestamp": file.timestamp,
        "operator_distribution_actual": {"counts": counts, "fractions": fractions},
        "data": rows,
    }


def fill_bucket(bucket: PublishedBucket, seen: set[str]) -> tuple[list[dict[str, Any]], int]:
    rng = Random(bucket.seed)
    rows: list[dict[str, Any]] = []
    attempts = 0
    while len(rows) < bucket.rows:
        attempts += 1
        nesting = rng.choice(["left", "right"]) if bucket.shape == "chain" else None
        try:
            value, text = _rewrite(_draw(rng, bucket.ops, nesting))
        except _BadDivision:
            continue
        if abs(value) > _CAP or text in seen:
            continue
        expression = parse(text)
        if (len(expression.steps), expression.depth) == (bucket.ops, bucket.depth):
            seen.add(text)
            peak = int(expression.peak)
            counts = expression.operator_counts()
            fields = published_fields(len(rows), bucket.depth, value, peak, counts, text)
            rows.append({**fields, "input": text, "output": str(value)})
    return rows, attempts


def _draw(rng: Random, ops: int, nesting: str | None) -> _Node:
    if ops == 0:
        return _Node(rng.randint(1, 20))
    left_ops = {None: ops // 2, "left": ops - 1, "right": 0}[nesting]
    left = _draw(rng, left_ops, nesting)
    right = _draw(rng, ops - 1 - left_ops, nesting)
    operator = rng.choice(OPERATORS)
    return _Node(_apply(left.value, operator, right.value), left, operator, right)


def _rewrite(node: _Node) -> tuple[int, str]:
    """Value and text once each divisor is the smallest that keeps the quotient under the cap."""
    if node.left is None or node.right is None:
        return node.value, str(node.value)
    left, left_text = _rewrite(node.left)
    if node.operator == "/":
        size = max(abs(left), 1)
        right = next(divisor for divisor in range(1, size + 1) if size % divisor == 0 and size // divisor <= _CAP)
        right *= -1 if left < 0 else 1
        right_text = str(right)
    else:
        right, right_text = _rewrite(node.right)
    return _apply(left, node.operator, right), f"({left_text} {node.operator} {right_text})"


def _apply(left: int, operator: str, right: int) -> int:
    if operator != "/":
        return {"+": left + right, "-": left - right, "*": left * right}[operator]
    if right == 0 or left % right:
        raise _BadDivision
    return left // right
