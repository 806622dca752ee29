"""Checkpoints carry a checksum."""

import pytest
import torch

from compgen.training.checkpoint import DamagedCheckpoint, load_tensors, save_tensors


def test_any_flipped_byte_in_a_checkpoint_is_noticed(tmp_path):
    path = tmp_path / "state"
    save_tensors(path, {"weight": torch.arange(4.0)}, {"step": 12})
    sound = path.read_bytes()
    for place in range(len(sound)):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 0x40]) + sound[place + 1 :])
        with pytest.raises(DamagedCheckpoint):
            load_tensors(path)
