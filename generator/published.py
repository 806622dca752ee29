"""Jamanjyothi's released files, and the sampling procedure that rebuilds them to the byte."""

import hashlib
import json
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from generator.arithmetic import BASIC_OPERATORS, parse
from generator.common.errors import InputError
from generator.common.storage import write_checksums, write_file
from generator.expressions.sampler import published_fields

FOLDER = "datasets_v2"
CITATION = "Jamanjyothi and Kasztelnik 2026, Partial Competence and Limited Transfer"


class PublishedBucket(NamedTuple):
    ops: int
    depth: int
    shape: str
    rows: int
    seed: int


class PublishedFile(NamedTuple):
    """The timestamp and commit are the release's own header values, restated to match its bytes."""

    study: str
    split: str
    buckets: list[PublishedBucket]
    timestamp: str
    sha256: str

    @property
    def name(self) -> str:
        return f"{self.study}/{self.split}.json"

    @property
    def commit(self) -> str:
        if self.split == "test":
            return "f6364927d04801ec914630edf91e11663e484f6f"
        return "f5044574212d2a41e5091456096e0841cf5ae6f8"


def _mix(two: int, three_balanced: int, three_chain: int, seed: int) -> list[PublishedBucket]:
    return [
        PublishedBucket(2, 2, "balanced", two, seed),
        PublishedBucket(3, 2, "balanced", three_balanced, seed + 1),
        PublishedBucket(3, 3, "chain", three_chain, seed + 2),
    ]


# In the order generated, which matters: each file avoids the rows of those before it.
FILES = [
    PublishedFile(
        "study1",
        "train",
        _mix(2666, 2667, 2667, seed=42),
        "2026-07-13T15:38:25.850407+00:00",
        "8caff1f62e7cf68110d39c1f5821352320862576f8dd19653e744765294bf802",
    ),
    PublishedFile(
        "study1",
        "val",
        _mix(333, 333, 334, seed=4242),
        "2026-07-13T15:38:25.955574+00:00",
        "8b570c78f40d91aa8f6b095fa0e9d2fffafdeb2c5a6cb5156f9cd4165ad9898c",
    ),
    PublishedFile(
        "study1",
        "ood_ops4",
        [PublishedBucket(4, 3, "balanced", 1000, 424246)],
        "2026-07-13T15:38:25.998613+00:00",
        "0611018c68effd54df5fdd0ea7e8b734a64c7fab01c81e73c84a68cf15603546",
    ),
    PublishedFile(
        "study1",
        "ood_ops5",
        [PublishedBucket(5, 3, "balanced", 1000, 424247)],
        "2026-07-13T15:38:26.049720+00:00",
        "84363acae1a2ca8f3df1cad732de146e252f06909862e933a6c2b878f2dc0636",
    ),
    PublishedFile(
        "study1",
        "ood_ops6",
        [PublishedBucket(6, 3, "balanced", 1000, 424248)],
        "2026-07-13T15:38:26.117011+00:00",
        "c649378aad2bdc12f5afc5e572352577c755e39a7d8c1d8b3f0299c7f3fb87e5",
    ),
    PublishedFile(
        "study1",
        "ood_ops7",
        [PublishedBucket(7, 3, "balanced", 1000, 424249)],
        "2026-07-13T15:38:26.210382+00:00",
        "118932f93b2c237444547762f3f2fc21c87a8b6ca5db153ad801e73a8057a019",
    ),
    PublishedFile(
        "study2",
        "train",
        [PublishedBucket(3, 2, "balanced", 8000, 43)],
        "2026-07-13T15:38:26.410573+00:00",
        "af916f2d66a09496708db9c167a65fbb46513e057fc5ca51697e5eaf152e5616",
    ),
    PublishedFile(
        "study2",
        "val",
        [PublishedBucket(3, 2, "balanced", 1000, 4343)],
        "2026-07-13T15:38:26.515448+00:00",
        "eff26a990f9693369f2adc53e2aa2baea649b3fa214c3cf7fe49af6082acf6e8",
    ),
    PublishedFile(
        "study2",
        "ood",
        [PublishedBucket(3, 3, "chain", 1000, 434343)],
        "2026-07-13T15:38:26.554077+00:00",
        "ef21ec287bc48ed1534711bd05a04b5feb0269f5c1883a57003e4528a685b78e",
    ),
    PublishedFile(
        "study1",
        "test",
        _mix(333, 333, 334, seed=5252),
        "2026-08-09T13:05:58.168047+00:00",
        "e516228da873a23266540a291539cf9d9bb926cb5bb3ccec0345518edb1b2493",
    ),
    PublishedFile(
        "study2",
        "test",
        [PublishedBucket(3, 2, "balanced", 1000, 5353)],
        "2026-08-09T13:05:58.208181+00:00",
        "35ce6b1d5d8f7163a467b312e212a9b583688bf13e260264366bffa9b0d912b3",
    ),
]

# Exact match in percent, for seeds 0, 1 and 2.
ACCURACY = {
    "study1": {
        "lstm": {
            "train": (87.5, 92.3, 92.0),
            "val": (35.1, 35.9, 36.1),
            "test": (33.6, 35.5, 34.6),
            "ood_ops4": (14.4, 16.4, 13.7),
            "ood_ops5": (9.5, 7.7, 7.5),
            "ood_ops6": (2.8, 2.8, 2.5),
            "ood_ops7": (2.1, 2.5, 1.8),
        },
        "transformer": {
            "train": (92.3, 96.3, 94.8),
            "val": (7.5, 6.8, 7.5),
            "test": (7.9, 7.7, 7.9),
            "ood_ops4": (1.2, 0.4, 0.4),
            "ood_ops5": (0.5, 0.7, 0.5),
            "ood_ops6": (0.1, 0.5, 0.4),
            "ood_ops7": (0.6, 0.3, 0.2),
        },
    },
    "study2": {
        "lstm": {
            "train": (93.5, 100.0, 96.2),
            "val": (32.5, 30.1, 32.0),
            "test": (31.8, 31.6, 28.0),
            "ood": (7.0, 7.8, 6.3),
        },
        "transformer": {
            "train": (5.9, 96.4, 14.5),
            "val": (3.7, 4.2, 3.8),
            "test": (1.9, 2.8, 2.1),
            "ood": (2.0, 3.1, 2.9),
        },
    },
}


# The authors' sampling procedure, faults included, call for call of the random generator.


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
    counts = {operator: sum(row["operator_counts"][operator] for row in rows) for operator in BASIC_OPERATORS}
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
    operator = rng.choice(BASIC_OPERATORS)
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
