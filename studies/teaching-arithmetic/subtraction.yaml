name: subtraction
description: The formats on differences, with a scratchpad that compares first and one that does not.
cost: 45 runs, for a GPU
extends: lee
data: {operation: sub}
models:
  reverse: &line {arch: nanogpt, format: reverse}
  plain: {<<: *line, format: plain}
  simplified: &simplified
    arch: nanogpt
    max_positions: 1024
    format: simplified
    train: {epoch_steps: 1000, batch_size: 16, windows: 1024, warmup_steps: 0}
  detailed: &detailed
    arch: nanogpt
    max_positions: 1024
    format: detailed
    train: {epoch_steps: 2500, batch_size: 16, windows: 1024, warmup_steps: 0}
  detailed-compare: {<<: *detailed, format: detailed-compare}
train: {subset: first}
sweep:
  train.rows: [1000, 5000, 10000]
