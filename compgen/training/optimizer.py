"""The optimizers, without PyTorch's Optimizer class, which costs each worker seconds of imports."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from compgen.models.base import SequenceModel
from compgen.models.positions import PositionEncoding
from compgen.train_config import TrainConfig

_MUON_MOMENTUM = 0.95
_NEWTON_SCHULZ_STEPS = 5
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_ADAM_UPDATE_SIZE = 0.2  # the root mean square that Muon's update is given, so that both can share a rate


class Optimizer:
    """Fused AdamW. With `optimizer: muon`, the hidden matrices take Muon's step (Jordan et al. 2024) instead."""

    def __init__(self, model: nn.Module, weights: Sequence[Tensor], settings: TrainConfig) -> None:
        self.weights = weights
        self.settings = settings
        tables = _weights_of([part for part in model.modules() if isinstance(part, nn.Embedding | PositionEncoding)])
        outputs = [getattr(part, "output", None) for part in model.modules() if isinstance(part, SequenceModel)]
        last = _weights_of([output for output in outputs if isinstance(output, nn.Module)])
        matrices = {index for index, weight in enumerate(weights) if weight.dim() == 2 and id(weight) not in tables}
        self._decayed = matrices if settings.decay_on == "matrices" else set(range(len(weights)))
        spared = {
            id(weight)
            for module in model.modules()
            for name, weight in module.named_parameters(recurse=False)
            if name in _no_weight_decay(module)
        }
        self._decayed = {index for index in self._decayed if id(weights[index]) not in spared}
        last |= spared
        self._by_muon = {index for index in matrices if settings.optimizer == "muon" and id(weights[index]) not in last}
        # Updated in place, so loading a checkpoint is copying into these.
        self.state: dict[str, Tensor] = {}
        for index, weight in enumerate(weights):
            self.state[f"{index}/exp_avg"] = torch.zeros_like(weight)
            if index not in self._by_muon:
                self.state[f"{index}/step"] = torch.zeros((), dtype=torch.float32, device=weight.device)
                self.state[f"{index}/exp_avg_sq"] = torch.zeros_like(weight)

    def load(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in state.items():
            self.state[name].copy_(tensor)

    def zero_grad(self) -> None:
        for weight in self.weights:
            weight.grad = None

    @torch.no_grad()
    def step(self, rate: float) -> None:
        by_decay: dict[bool, dict[int, Tensor]] = defaultdict(dict)
        by_shape: dict[torch.Size, dict[int, Tensor]] = defaultdict(dict)
        for index, weight in enumerate(self.weights):
            if weight.grad is not None:
                group = by_shape[weight.shape] if index in self._by_muon else by_decay[index in self._decayed]
                group[index] = weight.grad
        for decays, gradients in by_decay.items():
            self._adamw(gradients, rate, self.settings.weight_decay if decays else 0.0)
        for gradients in by_shape.values():
            self._muon(gradients, rate)

    def _adamw(self, gradients: dict[int, Tensor], rate: float, decay: float) -> None:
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
            weight_decay=decay,
            eps=1e-8,
            maximize=False,
        )

    def _muon(self, gradients: dict[int, Tensor], rate: float) -> None:
        """torch.optim.Muon's step, which 2.8 lacks; in float32 and for all matrices of a shape at once, for a CPU."""
        nesterov = [
            gradient.lerp(self.state[f"{index}/exp_avg"].lerp_(gradient, 1 - _MUON_MOMENTUM), _MUON_MOMENTUM)
            for index, gradient in gradients.items()
        ]
        for index, update in zip(gradients, _orthogonalised(torch.stack(nesterov)), strict=True):
            size = _ADAM_UPDATE_SIZE * max(update.shape) ** 0.5
            self.weights[index].mul_(1 - rate * self.settings.weight_decay).add_(update, alpha=-rate * size)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """[K, M, N] -> the same, with each one's singular values brought near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices


def _weights_of(modules: list[nn.Module]) -> set[int]:
    return {id(weight) for module in modules for weight in module.parameters()}


def _no_weight_decay(module: nn.Module) -> Sequence[str]:
    """A module may name weights, such as a recurrence's decay rates, that neither weight decay nor Muon is to touch."""
    names = getattr(module, "no_weight_decay", ())
    return names if isinstance(names, tuple | list) else ()
