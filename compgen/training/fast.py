"""Faster trainers for small models: `train.stack` and `train.cuda_graph`."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from compgen.data.datasets import Batch
from compgen.train_config import TrainConfig
from compgen.training.devices import random_state, set_random_state
from compgen.training.stacked_layers import BLOCK, StackedModel, flatten_weights
from compgen.training.trainer import Trainer, token_loss, training_loss
from generator.common.seeding import derive_seed


class StackedTrainer(Trainer):
    """One run of a stack. Its shapes and dropout are its own, so on a CPU it gets the same weights in any stack."""

    def trainable_weights(self) -> list[nn.Parameter]:
        self.stacked_model = StackedModel(self.model)
        return [flatten_weights(self.model)]

    def collate(self, rows: Tensor) -> Batch:
        size = self.config.batch_size
        return self.dataset.fixed_batch(rows, size + -size % BLOCK)

    def train_step(self, batch: Batch) -> None:
        stacked_step({self: batch})


def stacked_step(batches: dict[StackedTrainer, Batch]) -> None:
    """Take one step of each trainer. Their models and batches must have the same shapes."""
    trainers = list(batches)
    first = trainers[0]
    source, prefix, target = (torch.cat(parts) for parts in zip(*batches.values(), strict=True))
    noise = [np.random.SFC64(derive_seed(trainer.seed, "dropout", trainer.state.step)) for trainer in trainers]
    weights = torch.stack([trainer.weights[0] for trainer in trainers]).detach().requires_grad_()
    with first.matmul_precision():
        with first.autocast():
            logits = first.stacked_model(weights, noise, source, prefix)
            losses, sums = token_loss(*(part.unflatten(0, (len(trainers), -1)) for part in (logits, target)))
        (gradients,) = torch.autograd.grad(losses.sum(), weights)
    for trainer, gradient, own_sums in zip(trainers, gradients, sums, strict=True):
        trainer.weights[0].grad = gradient
        trainer.apply_gradients(own_sums)


def fit_together(trainers: Sequence[StackedTrainer]) -> Iterator[tuple[StackedTrainer, Exception | None]]:
    """As `Trainer.fit`, for runs of one architecture.

    Yields each trainer as it ends, with the error that ended it, if any.
    """
    live = list(trainers)
    while live:
        for trainer in live:
            trainer.time_share = 1 / len(live)
            trainer.start_clock()
        errors: dict[StackedTrainer, Exception] = {}
        while not errors and not any(trainer.done for trainer in live):
            errors = _step_all(live)
        for trainer in [trainer for trainer in live if trainer in errors or trainer.done]:
            live.remove(trainer)
            yield trainer, errors.get(trainer)


def _step_all(trainers: Sequence[StackedTrainer]) -> dict[StackedTrainer, Exception]:
    """Return the errors, since one run's failure must not end the others."""
    errors = {}
    by_shape: dict[Hashable, dict[StackedTrainer, Batch]] = defaultdict(dict)
    for trainer in trainers:
        try:
            trainer.save_or_stop()
            batch = trainer.next_batch()
            by_shape[batch.source.shape, batch.target.shape, trainer.stacked_model.shapes][trainer] = batch
        except Exception as error:
            errors[trainer] = error
    for batches in by_shape.values():
        try:
            stacked_step(batches)
        except Exception as error:
            errors |= dict.fromkeys(batches, error)
    for trainer in trainers:
        try:
            if trainer not in errors:
                trainer.after_step()
        except Exception as error:
            errors[trainer] = error
    return errors


# `train.cuda_graph`: record the kernels of one forward and backward pass, and replay them with one launch.


_WARM_UP_PASSES = 3


class CudaGraphTrainer(Trainer):
    """Every batch is padded to the same shape, as a graph needs."""

    _graph: torch.cuda.CUDAGraph | None = None

    def collate(self, rows: Tensor) -> Batch:
        return self.dataset.fixed_batch(rows, self.config.batch_size)

    def train_step(self, batch: Batch) -> None:
        if self._graph is None:
            self._inputs = batch
            self._graph = self._capture()
        for recorded, fresh in zip(self._inputs, batch, strict=True):
            recorded.copy_(fresh)
        self._graph.replay()
        self.apply_gradients(self._sums)

    def _capture(self) -> torch.cuda.CUDAGraph:
        random = random_state(self.device)
        graph = torch.cuda.CUDAGraph()
        side_stream = torch.cuda.Stream()
        self.model.fixed_shapes = True
        try:
            side_stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side_stream):  # libraries set themselves up on first use, which cannot be recorded
                for _ in range(_WARM_UP_PASSES):
                    self._forward_backward()
            torch.cuda.current_stream().wait_stream(side_stream)
            with torch.cuda.graph(graph):
                self._sums = self._forward_backward()
        finally:
            self.model.fixed_shapes = False
        set_random_state(random, self.device)  # a resumed run captures at another step
        return graph

    def _forward_backward(self) -> Tensor:
        self.optimizer.zero_grad()
        with self.matmul_precision():
            with self.autocast():
                loss, sums, _ = training_loss(self.model, self._inputs)
            loss.backward()
        return sums


def trainer_class(config: TrainConfig) -> type[Trainer]:
    if config.stack:
        return StackedTrainer
    if config.cuda_graph:
        return CudaGraphTrainer
    return Trainer
