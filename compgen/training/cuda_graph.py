"""`train.cuda_graph`: record the kernels of one forward and backward pass, and replay them with one launch."""

import torch
from torch import Tensor

from compgen.nn.batch import Batch
from compgen.training.devices import random_state, set_random_state
from compgen.training.loss import training_loss
from compgen.training.trainer import Trainer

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
