"""A training pass of our linear layer beside PyTorch's own. They differ only on processors with AVX-512."""

import timeit

import torch
from measurements import report
from torch import nn

from compgen.models.layers import Linear

SIZES = [(2048, 256, 1024), (2048, 256, 256), (1024, 128, 512)]  # tokens, inputs, outputs


def milliseconds(layer: nn.Module, tokens: torch.Tensor) -> float:
    return 100 * min(timeit.repeat(lambda: layer(tokens).sum().backward(), number=10, repeat=5))


def main() -> None:
    torch.set_num_threads(1)
    rows = []
    for count, inputs, outputs in SIZES:
        tokens = torch.randn(count, inputs, requires_grad=True)
        ours = milliseconds(Linear(inputs, outputs), tokens)
        stock = milliseconds(nn.Linear(inputs, outputs), tokens)
        rows.append(
            {"case": f"{count} x {inputs} x {outputs}", "ours_ms": ours, "stock_ms": stock, "gain": stock / ours}
        )
    report("linear", rows)


if __name__ == "__main__":
    main()
