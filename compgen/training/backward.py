"""Three ways from a batch to gradients: plainly, by replaying a CUDA graph, or in a stack of runs."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from compgen.models.base import SequenceModel
from compgen.models.stacked import BLOCK, StackedModel, flatten_weights
from compgen.training.batches import Batch, Batches
from compgen.training.devices import allowing_tf32, random_state, set_random_state
from compgen.training.loss import token_loss, training_loss
from compgen.training.settings import Training
from generator.seeding import derive_seed

_WARM_UP_PASSES = 3

Member = tuple["Backward", Tensor, int]  # with its rows [B] and its step


class Backward:
    def __init__(self, model: SequenceModel, examples: Batches, settings: Training, seed: int) -> None:
        self.model, self.examples, self.settings, self.seed = model, examples, settings, seed
        self.device = examples.device
        self.weights: list[nn.Parameter] = list(model.parameters())
        self.shape: Hashable = id(self)  # runs of one architecture can share a pass if they agree in this

    def together(self, members: Sequence[Member]) -> Iterable[Tensor]:
        """Set the gradients of each member's `weights`, and give its sums [3] from `token_loss`."""
        return [member.alone(rows) for member, rows, _ in members]

    def alone(self, rows: Tensor) -> Tensor:
        return self._pass(self.examples.batch(rows))

    def _pass(self, batch: Batch) -> Tensor:
        for weight in self.weights:
            weight.grad = None
        with self._tf32():
            with self._autocast():
                loss, sums = training_loss(self.model, batch)
            loss.backward()
        return sums

    def _tf32(self) -> AbstractContextManager[None]:
        return allowing_tf32(True) if self.settings.precision == "tf32" else nullcontext()

    def _autocast(self) -> torch.autocast:
        # A cached cast would be frozen into a graph.
        return torch.autocast(self.device.type, torch.bfloat16, self.settings.precision == "bf16", cache_enabled=False)


class Captured(Backward):
    """Records the kernels of one pass and replays them, so that a step costs one launch."""

    _graph: torch.cuda.CUDAGraph | None = None

    def alone(self, rows: Tensor) -> Tensor:
        batch = self.examples.fixed_batch(rows, self.settings.batch_size)
        if self._graph is None:
            self._inputs = batch
            self._graph = self._capture()
        for recorded, fresh in zip(self._inputs, batch, strict=True):
            recorded.copy_(fresh)
        self._graph.replay()
        return self._sums

    def _capture(self) -> torch.cuda.CUDAGraph:
        random, graph, side = random_state(self.device), torch.cuda.CUDAGraph(), torch.cuda.Stream()
        with _fixed_shapes(self.model):
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):  # libraries set themselves up on first use, which cannot be recorded
                for _ in range(_WARM_UP_PASSES):
                    self._pass(self._inputs)
            torch.cuda.current_stream().wait_stream(side)
            with torch.cuda.graph(graph):
                self._sums = self._pass(self._inputs)
        set_random_state(random, self.device)  # a resumed run captures at another step
        return graph


class Stacked(Backward):
    """On a CPU, a run's arithmetic is the same in any stack, or alone: its shapes and noise are its own."""

    def __init__(self, model: SequenceModel, examples: Batches, settings: Training, seed: int) -> None:
        super().__init__(model, examples, settings, seed)
        self._stacked = StackedModel(model)
        self._rows = settings.batch_size + -settings.batch_size % BLOCK
        self.weights = [flatten_weights(model)]
        widths = tuple(part.shape[1] for part in examples.batch(torch.tensor([0]), trim=False))
        self.shape = self._rows, widths, settings.precision, tuple(weight.shape for weight in model.parameters())

    def together(self, members: Sequence[Member]) -> Iterable[Tensor]:
        batches = [member.examples.fixed_batch(rows, self._rows) for member, rows, _ in members]
        source, prefix, target = (torch.cat(parts) for parts in zip(*batches, strict=True))
        noise = [np.random.SFC64(derive_seed(member.seed, "dropout", step)) for member, _, step in members]
        vectors: list[Tensor] = [member.weights[0] for member, _, _ in members]
        weights = torch.stack(vectors).detach().requires_grad_()
        with self._tf32():
            with self._autocast():
                logits = self._stacked(weights, noise, source, prefix)
                losses, sums = token_loss(*(part.unflatten(0, (len(members), -1)) for part in (logits, target)))
            (gradients,) = torch.autograd.grad(losses.sum(), weights)
        for vector, gradient in zip(vectors, gradients, strict=True):
            vector.grad = gradient
        return sums


def choose_backward(settings: Training) -> type[Backward]:
    return Stacked if settings.stack else Captured if settings.cuda_graph else Backward


@contextmanager
def _fixed_shapes(model: SequenceModel) -> Iterator[None]:
    model.fixed_shapes = True
    try:
        yield
    finally:
        model.fixed_shapes = False
