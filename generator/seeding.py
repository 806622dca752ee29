"""Identities and random streams, derived by hashing so that they agree on every machine."""

import hashlib
import json
from random import Random
from typing import Any


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def derive_seed(seed: int, *purpose: Any) -> int:
    """A 63-bit seed. Nearby seeds, and different purposes, give unrelated streams."""
    return int(digest([seed, *purpose])[:16], 16) >> 1


def below(stream: Random, bound: int) -> int:
    """Uniform on [0, bound), from raw bits: Python does not promise that `randrange` stays the same."""
    bits = (bound - 1).bit_length()
    while (value := stream.getrandbits(bits)) >= bound:
        pass
    return value
