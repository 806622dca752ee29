"""A linear layer whose large training products run on oneDNN.

PyTorch sends float32 products to MKL, which is the slower of the two on AMD's AVX-512 processors.
The arithmetic is the same but for the order of its sums.
"""

from typing import Any

import torch
from torch import Tensor, nn

_LARGE_PRODUCT = 1 << 23  # multiplications; below this, setting up a oneDNN call costs more than it saves
_HAS_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(torch.ops.mkldnn, "_linear_pointwise")


class Linear(nn.Linear):
    def forward(self, tokens: Tensor) -> Tensor:
        """tokens [..., in] -> [..., out]."""
        is_large = tokens.dim() == 2 and len(tokens) * self.weight.numel() >= _LARGE_PRODUCT
        is_plain = tokens.is_cpu and tokens.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if _HAS_ONEDNN and self.training and is_large and is_plain:
            return _OneDNNLinear.apply(tokens, self.weight, self.bias)
        return super().forward(tokens)


class _OneDNNLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tokens: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(tokens, weight)
        return _product(tokens, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        tokens, weight = context.saved_tensors
        of_bias = gradient.sum(dim=0) if context.needs_input_grad[2] else None
        return _product(gradient, weight.T, None), gradient.T @ tokens, of_bias


def _product(tokens: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(tokens, weight, bias, "none", [], "")
