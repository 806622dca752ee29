"""Choose the trainer that a run's settings ask for."""

from compgen.train_config import TrainConfig
from compgen.training.cuda_graph import CudaGraphTrainer
from compgen.training.stacked import StackedTrainer
from compgen.training.trainer import Trainer


def trainer_class(config: TrainConfig) -> type[Trainer]:
    if config.stack:
        return StackedTrainer
    if config.cuda_graph:
        return CudaGraphTrainer
    return Trainer
