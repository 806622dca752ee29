name: multiplication
description: Two-digit products, plain, reversed and with partial products.
cost: 9 runs, for a GPU
extends: lee
data:
  operation: mul
  digits: 2
  splits:
    train: [{count: 3000, sampling: balanced-digits}]
    test: [{count: 6500}]
models:
  reverse: &line {arch: nanogpt, format: reverse}
  plain: {<<: *line, format: plain}
  detailed: &detailed
    arch: nanogpt
    max_positions: 1024
    format: detailed
    train: {epoch_steps: 2500, batch_size: 16, windows: 1024, warmup_steps: 0}
