name: longer-digits
description: The formats on sums of up to 5, 7 and 10 digits.
cost: 36 runs, for a GPU
extends: lee
data:
  splits:
    train: [{count: 10000, sampling: rising}]
models:
  reverse: {arch: nanogpt, format: reverse, train: {lr: 5e-4, min_lr: 5e-5}}
  plain: {arch: nanogpt, train: {epoch_steps: 1000}}
  simplified:
    arch: nanogpt
    max_positions: 2048
    format: simplified
    train: {epoch_steps: 1500, batch_size: 16, windows: 2048, warmup_steps: 0}
  detailed:
    arch: nanogpt
    max_positions: 1024
    format: detailed
    train: {epoch_steps: 2500, batch_size: 16, windows: 1024, warmup_steps: 0}
sweep:
  data.digits: [5, 7, 10]
