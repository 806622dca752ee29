name: subtraction-small
description: The study `subtraction` with small models; not a replication. Its 2,000 steps do not fit the two detailed scratchpads.
cost: 30 runs, about 55 core-minutes
extends: lee-small
data: {operation: sub}
models:
  reverse: &line
    {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: learned, format: reverse}
  plain: {<<: *line, format: plain}
  simplified: &simplified {<<: *line, format: simplified, train: {epoch_steps: 300, batch_size: 32}}
  detailed: &detailed {<<: *line, max_positions: 384, format: detailed, train: {epoch_steps: 400, batch_size: 8}}
  detailed-compare: {<<: *detailed, format: detailed-compare}
sweep:
  train.rows: [1000, 4000]
