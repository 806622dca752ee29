"""Identities and random streams, derived by hashing so that they agree on every machine."""

import hashlib
import json
from collections.abc import Iterable
from random import Random
from typing import Any, TypeVar

T = TypeVar("T")


def stable_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def derive_seed(seed: int, *purpose: Any) -> int:
    """A 63-bit seed. Nearby seeds, and different purposes, give unrelated streams."""
    return int(stable_hash([seed, *purpose])[:16], 16) >> 1


def randbelow(rng: Random, bound: int) -> int:
    """Uniform on [0, bound), from raw bits: Python does not promise that `randrange` stays the same."""
    bits = (bound - 1).bit_length()
    while (value := rng.getrandbits(bits)) >= bound:
        pass
    return value


def shuffled(items: Iterable[T], rng: Random) -> list[T]:
    """Return the items in a random order. Unlike that of `Random.shuffle`, it is the same in every Python."""
    return sorted(items, key=lambda _: rng.random())
