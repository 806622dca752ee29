"""The `train:` section of a study."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from generator.problem import TRAIN
from generator.settings import Count, Natural, Settings

Beta = Annotated[float, Field(ge=0, lt=1)]


class Training(Settings):
    epochs: Natural = 30
    epoch_steps: Count | None = None  # None: one pass over the examples
    batch_size: Count = 64
    batches: Literal["shuffled", "by-length"] = "shuffled"
    optimizer: Literal["adamw", "muon"] = "adamw"
    lr: Annotated[float, Field(gt=0)] = 1e-3
    min_lr: Annotated[float, Field(ge=0)] = 0.0
    warmup_steps: Natural = 100
    schedule: Literal["cosine", "linear"] = "cosine"
    hold: Annotated[float, Field(ge=0, lt=1)] = 0.0  # the share of the fall's steps that stay at the peak
    horizon: Count | None = None  # the epoch at which the cosine ends; None: `epochs`
    betas: tuple[Beta, Beta] = (0.9, 0.999)
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    decay_on: Literal["all", "matrices"] = "all"
    clip: Annotated[float, Field(gt=0)] | None = None
    patience: Count | None = None
    select: Literal["best", "last"] = "best"
    start_from: str | None = None
    split: str = TRAIN
    rows: Count | None = None  # None: all of the split's
    packs: list[str] = Field(default_factory=list)
    adds: str | None = None
    repeats: Natural = 0
    also: dict[str, Count] = Field(default_factory=dict)  # by format, the rows that are shown in it too
    fresh: bool = False
    loss: Literal["answer", "all"] = "answer"
    windows: Count | None = None  # their width; None: an example a row
    text: bool = False
    scored_rows: Count = 10_000
    watched_rows: Natural = 100
    precision: Literal["fp32", "tf32", "bf16"] = "fp32"
    stack: bool = False
    cuda_graph: bool = False

    @model_validator(mode="after")
    def _check_rates(self) -> Self:
        if self.min_lr > self.lr:
            raise ValueError(f"min_lr ({self.min_lr:g}) is above lr ({self.lr:g}); lower it")
        return self

    @model_validator(mode="after")
    def _check_paths(self) -> Self:
        if self.stack and self.cuda_graph:
            raise ValueError("stack and cuda_graph cannot be combined; keep one of them")
        if self.stack and (self.optimizer != "adamw" or self.decay_on != "all"):
            raise ValueError("a stack treats all weights alike, so it cannot have muon or `decay_on: matrices`")
        if self.fresh and (self.stack or self.cuda_graph):
            raise ValueError("fresh rows change in length, which stack and cuda_graph cannot follow; keep one of them")
        return self

    @model_validator(mode="after")
    def _check_material(self) -> Self:
        if self.fresh and (self.is_running_text or self.also or self.rows or self.split != TRAIN):
            raise ValueError("fresh cannot be combined with split, rows, also, windows or `loss: all`")
        if self.fresh and (self.further_splits or self.repeats):
            raise ValueError("fresh cannot be combined with packs, adds or repeats")
        if TRAIN in self.further_splits:
            raise ValueError(f"packs and adds name further splits; give {TRAIN!r} as `split`")
        if len({self.split, *self.further_splits}) <= len(self.further_splits):
            raise ValueError("split, packs and adds name a split twice; name each once")
        if self.adds and self.repeats:
            raise ValueError("repeats is what the control of `adds` is given; keep one of them")
        if self.windows and not self.epoch_steps:
            raise ValueError("windows overlap, so a pass over them is no epoch; give epoch_steps")
        if self.text and not self.windows:
            raise ValueError("text is trained on as part of a stream; give windows")
        return self

    @property
    def further_splits(self) -> list[str]:
        return [*self.packs, self.adds] if self.adds else self.packs

    @property
    def is_running_text(self) -> bool:
        """Whether prompts are predicted or cut, which only a causal model can be trained on."""
        return self.loss == "all" or bool(self.windows)

    @property
    def needs_cuda(self) -> str | None:
        """The setting that asks for it, if any."""
        return "train.cuda_graph" if self.cuda_graph else "train.precision: tf32" if self.precision == "tf32" else None

    def steps_per_epoch(self, rows: int) -> int:
        return self.epoch_steps or math.ceil(rows / self.batch_size)

    def rate(self, step: int, steps_per_epoch: int) -> float:
        """The learning rate of a 0-based step: a linear rise, a fall, then `min_lr`."""
        if step < self.warmup_steps:
            return self.lr * (step + 1) / self.warmup_steps
        span = (self.horizon or self.epochs) * steps_per_epoch - self.warmup_steps
        progress = min((step - self.warmup_steps) / span, 1.0) if span > 0 else 1.0
        progress = max(progress - self.hold, 0.0) / (1 - self.hold)
        left = 1 - progress if self.schedule == "linear" else (1 + math.cos(math.pi * progress)) / 2
        return self.min_lr + (self.lr - self.min_lr) * left
