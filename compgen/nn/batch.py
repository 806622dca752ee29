"""Token ids in padded tensors."""

from array import array
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from compgen.vocabulary import PAD


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a CPU tensor to a device without waiting, except on MPS, where that is not known to be safe."""
    return tensor.to(device, non_blocking=device.type != "mps")


class PaddedSequences:
    """Right-padded rows of ids. Lengths stay on the CPU, so trimming a batch never waits for a device."""

    def __init__(self, rows: Iterable[list[int]], device: torch.device) -> None:
        flat = array("i")
        lengths = []
        for row in rows:
            flat.extend(row)
            lengths.append(len(row))
        self.lengths = torch.tensor(lengths)
        is_token = np.arange(max(lengths)) < np.array(lengths)[:, None]
        ids = np.full(is_token.shape, PAD, dtype=np.int32)
        ids[is_token] = flat
        self.ids = torch.from_numpy(ids).to(device)

    def take(self, rows: Tensor, trim: bool = True) -> Tensor:
        """rows [B] -> ids [B, the longest of them], or the longest of all unless `trim`."""
        ids = self.ids.index_select(0, upload(rows, self.ids.device))
        return (ids[:, : int(self.lengths[rows].max())] if trim else ids).long()


class Batch(NamedTuple):
    source: Tensor  # [B, S]
    prefix: Tensor  # [B, T]: START, then the target's text
    target: Tensor  # [B, T]: the target's text, then END


class BatchWithFacts(Batch):
    """A batch for a loss that reads the rows' facts. It unpacks to the same three tensors as any other."""

    facts: list[dict[str, Any]]
