"""The scores that sampling hands to generation."""

import torch

from compgen.decoding.generation import TIE_MARGIN, sampler


def test_a_near_tie_at_the_cut_off_of_top_k_is_shown_as_a_near_tie():
    logits = torch.tensor([[0.0, 1.0, 1.0 + TIE_MARGIN / 10], [0.0, 1.0, 2.0]])
    top = sampler(["a", "b"], 1.0, 1, 0)(logits, torch.arange(2), 0).topk(2)
    assert top.indices[:, 0].tolist() == [2, 2]
    assert (top.values[:, 0] - top.values[:, 1] < TIE_MARGIN).tolist() == [True, False]
