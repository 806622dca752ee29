"""The `train:` section of a study."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, field_validator, model_validator

from generator.common import limits
from generator.common.settings import Count, CountOrZero, Length, Rows, Settings
from generator.problem import TRAIN

Beta = Annotated[float, Field(ge=0, lt=1)]
_LONGEST_WARMUP = 100
_FIT = 0.99
_OF_THE_DECAY = ("schedule", "hold", "horizon")
_OF_THE_STEPS = (
    *("epoch_steps", "batch_size", "batches", "optimizer", "lr", "min_lr", "warmup_steps", *_OF_THE_DECAY),
    *("betas", "weight_decay", "decay_on", "clip", "patience", "tie_break", "fresh", "until_fit"),
)


class TrainConfig(Settings):
    epochs: CountOrZero = Field(default=30, description="epochs to train for; 0 only scores the model")
    until_fit: Annotated[float, Field(gt=0, le=1)] | StrictBool | None = Field(
        default=None, description="end early once this share of the training rows is right; true is 0.99"
    )
    epoch_steps: Annotated[int, Field(ge=1, le=limits.EPOCH_STEPS)] | None = Field(
        default=None, description="steps in an epoch; null is one pass over the training examples"
    )
    batch_size: Count = Field(default=64, description="examples in each step")
    batches: Literal["shuffled", "by-length"] = Field(
        default="shuffled", description="shuffled, or by-length to batch rows of like length (faster)"
    )
    optimizer: Literal["adamw", "muon"] = Field(default="adamw", description="adamw or muon")
    lr: Annotated[float, Field(gt=0)] = Field(default=3e-3, description="peak learning rate")
    min_lr: Annotated[float, Field(ge=0)] = Field(default=0.0, description="learning rate at the end of the decay")
    warmup_steps: CountOrZero | None = Field(
        default=None, description="steps over which the learning rate rises to lr; null is a tenth of all, up to 100"
    )
    schedule: Literal["cosine", "linear"] = Field(default="cosine", description="shape of the decay: cosine or linear")
    hold: Annotated[float, Field(ge=0, lt=1)] = Field(
        default=0.0, description="after warm-up, stay at lr for this fraction of the remaining steps"
    )
    horizon: Count | None = Field(default=None, description="the epoch at which the decay ends; null is epochs")
    betas: tuple[Beta, Beta] = Field(default=(0.9, 0.999), description="AdamW's two moment decay rates")
    weight_decay: Annotated[float, Field(ge=0)] = Field(default=0.1, description="decoupled weight decay")
    decay_on: Literal["all", "matrices"] = Field(
        default="all", description="apply weight decay to all weights, or only to matrices"
    )
    clip: Annotated[float, Field(gt=0)] | None = Field(
        default=1.0, description="largest gradient norm; null is no clipping"
    )
    patience: Count | None = Field(default=None, description="stop after this many epochs with no better val score")
    select: Literal["best", "last"] = Field(
        default="best", description="score the weights that were best on val, or the last"
    )
    tie_break: Literal["loss", "first"] = Field(
        default="loss",
        description="a tie in val accuracy goes to the lower loss, or to the first epoch",
    )
    start_from: str | None = Field(
        default=None, description="start from the trained weights of another model of this study"
    )
    split: str = Field(default=TRAIN, description="the split to train on: train or train_NAME")
    rows: Rows | None = Field(default=None, description="train on only this many of the split's rows; null is all")
    subset: Literal["first", "stratified"] = Field(
        default="stratified", description="those rows are a stratified sample with the buckets' mix, or the first"
    )
    packs: list[str] = Field(default_factory=list, description="further splits to train on, named train_NAME")
    adds: str | None = Field(
        default=None, description="an extra training split whose effect you want to measure against a control"
    )
    repeats: Annotated[int, Field(ge=0, le=limits.ROWS)] = Field(
        default=0, description="extra rows repeated from the training data, as that control gets"
    )
    also: dict[str, Rows] = Field(
        default_factory=dict, description="also show this many rows in other formats, as in {detailed: 3000}"
    )
    fresh: bool = Field(default=False, description="draw new training rows for each epoch")
    fresh_overlap: bool = Field(
        default=False,
        description="true lets fresh rows be an extra split's, or held-out ones with sides swapped",
    )
    loss: Literal["answer", "all"] = Field(
        default="answer", description="compute the loss on the answer, or on all tokens"
    )
    windows: Length | None = Field(
        default=None, description="join the examples into one text and train on windows of this many tokens"
    )
    text: bool = Field(default=False, description="also train on the task's ordinary text")
    scored_rows: Count = Field(default=10_000, description="training rows that are scored at the end")
    watched_rows: CountOrZero = Field(
        default=100, description="rows of each held-out split that are scored during training, for the report alone"
    )
    precision: Literal["fp32", "tf32", "bf16"] = Field(default="fp32", description="fp32, tf32 or bf16")
    threads: Annotated[int, Field(ge=1, le=256)] = Field(
        default=1, description="CPU threads for each run; more than 1 changes the rounding"
    )
    stack: bool = Field(default=False, description="train the runs of a tiny model together, in one pass")
    cuda_graph: bool = Field(default=False, description="replay each step as a CUDA graph")

    @field_validator("until_fit", mode="before")
    @classmethod
    def _read_switch(cls, value: Any) -> Any:
        return (_FIT if value else None) if isinstance(value, bool) else value

    @model_validator(mode="after")
    def _check_rates(self) -> Self:
        if self.min_lr > self.lr:
            raise ValueError(f"min_lr ({self.min_lr:g}) is above lr ({self.lr:g}); lower it")
        return self

    @model_validator(mode="after")
    def _check_paths(self) -> Self:
        if self.stack and self.threads > 1:
            raise ValueError("a stack's rounding must not depend on its size, so it cannot have several threads")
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
        if self.until_fit and self.is_running_text:
            raise ValueError("running text has no rows to get right, so until_fit cannot end it; set that to null")
        if self.text and not self.windows:
            raise ValueError("text is trained on as part of a stream; give windows")
        return self

    def unused_settings(self) -> dict[str, str]:
        unused = {}
        if not (self.rows or self.also):
            unused["subset"] = "neither rows nor also is set"
        if not self.fresh:
            unused["fresh_overlap"] = "no fresh rows are drawn"
        if not self.epochs:
            return unused | dict.fromkeys(_OF_THE_STEPS, "epochs is 0")
        if not self.weight_decay:
            unused["decay_on"] = "weight_decay is 0"
        if self.select == "last" and not self.patience:
            unused["tie_break"] = "the last weights are scored"
        # The first epoch is always the best so far.
        if self.patience and 1 + self.patience >= self.epochs:
            unused["patience"] = "the last epoch comes before it can stop training"
        if self.epochs == 1:
            unused["fresh"] = "the only epoch uses the stored rows"
        if self.min_lr == self.lr:
            unused |= dict.fromkeys(_OF_THE_DECAY, "min_lr equals lr, so the learning rate does not decay")
        if self.epoch_steps and self.warmup(self.epoch_steps) >= self.epochs * self.epoch_steps:
            unused |= dict.fromkeys((*_OF_THE_DECAY, "min_lr"), "training ends before the warm-up does")
        return unused

    def identity(self) -> dict[str, Any]:
        """Return the settings that shape a run. A new default for any other starts no new run."""
        return self.model_dump(mode="json", exclude=set(self.unused_settings()))

    @property
    def further_splits(self) -> list[str]:
        return [*self.packs, self.adds] if self.adds else self.packs

    @property
    def trains_nothing(self) -> bool:
        """Whether the model's weights stay as its architecture builds them."""
        return not (self.epochs or self.start_from)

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

    def warmup(self, steps_per_epoch: int) -> int:
        """Return the number of warm-up steps."""
        if self.warmup_steps is not None:
            return self.warmup_steps
        return min((self.horizon or self.epochs) * steps_per_epoch // 10, _LONGEST_WARMUP)

    def lr_at(self, step: int, steps_per_epoch: int) -> float:
        """The learning rate of a 0-based step: a linear rise, a fall, then `min_lr`."""
        warmup = self.warmup(steps_per_epoch)
        if step < warmup:
            return self.lr * (step + 1) / warmup
        span = (self.horizon or self.epochs) * steps_per_epoch - warmup
        progress = min((step - warmup) / span, 1.0) if span > 0 else 1.0
        progress = max(progress - self.hold, 0.0) / (1 - self.hold)
        left = 1 - progress if self.schedule == "linear" else (1 + math.cos(math.pi * progress)) / 2
        return self.min_lr + (self.lr - self.min_lr) * left
