"""Tensors and plain facts in one safetensors file, with a checksum. Loading executes no code."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from generator.common.errors import InputError
from generator.common.storage import FORMAT_VERSION, check_version, write_file
from generator.common.textfile import require_file

# One metadata key only: safetensors writes several in random order, and equal weights should give equal bytes.
_METADATA_KEY = "compgen"


class DamagedCheckpoint(InputError):
    pass


def save_tensors(path: Path, tensors: Mapping[str, Tensor], facts: dict[str, Any] | None = None) -> None:
    # Copies, since tied weights share memory and safetensors refuses that.
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    header = {"format_version": FORMAT_VERSION, "facts": facts, "crc32": _checksum(copies, facts)}
    write_file(path, safetensors.torch.save(copies, {_METADATA_KEY: json.dumps(header)}))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    require_file(path)
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            header = json.loads(file.metadata()[_METADATA_KEY])
            check_version(int(header["format_version"]), path)
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if _checksum(tensors, header["facts"]) != header["crc32"]:
            raise ValueError("its checksum does not match")
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise DamagedCheckpoint(f"{path} is damaged ({error})") from None
    return tensors, header["facts"]


def with_prefix(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under_prefix(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    start = f"{prefix}/"
    return {name.removeprefix(start): tensor for name, tensor in tensors.items() if name.startswith(start)}


def _checksum(tensors: Mapping[str, Tensor], facts: Any) -> int:
    checksum = zlib.crc32(json.dumps(facts).encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name}{tensor.dtype}{tuple(tensor.shape)}".encode(), checksum)
        checksum = zlib.crc32(tensor.flatten().view(torch.uint8).numpy().data, checksum)
    return checksum
