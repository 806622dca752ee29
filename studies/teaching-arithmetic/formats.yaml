name: formats
description: Plain, reversed and scratchpad sums, against the rows and the tokens of the training set.
cost: 96 runs, for a GPU
extends: lee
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
train: {subset: first}
sweep:
  train.rows: [250, 500, 1000, 2000, 3000, 4000, 5000, 10000]
published_curves:
  source: Lee et al. (2023), Teaching Arithmetic to Small Transformers
  against: train.rows
  accuracy:
    plain: {250: 0, 500: 0, 1000: 0.004, 2000: 0.017, 3000: 0.287, 4000: 0.623, 5000: 0.811, 10000: 0.874}
    reverse: {250: 0, 500: 0, 1000: 0.016, 2000: 0.306, 3000: 0.791, 4000: 0.982, 5000: 0.998, 10000: 1}
    simplified: {250: 0.004, 500: 0.001, 1000: 0.846, 2000: 0.997, 3000: 0.998, 4000: 0.999, 5000: 1, 10000: 1}
    detailed: {250: 0.595, 500: 0.928, 1000: 0.998, 2000: 0.996, 3000: 1, 4000: 1, 5000: 0.999, 10000: 1}
