"""PyTorch's fused AdamW without its Optimizer class, which costs each worker seconds of imports."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from compgen.training.settings import Training


class AdamW:
    def __init__(self, weights: Sequence[Tensor], settings: Training) -> None:
        self.weights, self.settings = weights, settings
        # Updated in place, so loading a checkpoint is copying into these.
        self.state: dict[str, Tensor] = {}
        for index, weight in enumerate(weights):
            self.state[f"{index}/step"] = torch.zeros((), dtype=torch.float32, device=weight.device)
            self.state[f"{index}/exp_avg"] = torch.zeros_like(weight)
            self.state[f"{index}/exp_avg_sq"] = torch.zeros_like(weight)

    def load(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in state.items():
            self.state[name].copy_(tensor)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        gradients = {index: weight.grad for index, weight in enumerate(self.weights) if weight.grad is not None}

        def kept(name: str) -> list[Tensor]:
            return [self.state[f"{index}/{name}"] for index in gradients]

        adamw(
            params=[self.weights[index] for index in gradients],
            grads=list(gradients.values()),
            exp_avgs=kept("exp_avg"),
            exp_avg_sqs=kept("exp_avg_sq"),
            max_exp_avg_sqs=[],
            state_steps=kept("step"),
            fused=True,
            amsgrad=False,
            beta1=self.settings.betas[0],
            beta2=self.settings.betas[1],
            lr=rate,
            weight_decay=self.settings.weight_decay,
            eps=1e-8,
            maximize=False,
        )
