name: subtraction-small
description: The study `subtraction` with small models and a short recipe; not a replication.
cost: 30 runs, about 65 core-minutes (an estimate)
extends: lee-small
data: {operation: sub}
models:
  reverse: &line
    {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: learned, format: reverse}
  plain: {<<: *line, format: plain}
  simplified: &simplified {<<: *line, format: simplified, train: {epoch_steps: 300, batch_size: 32}}
  detailed: &detailed
    {<<: *line, positions: rope, format: detailed, train: {epoch_steps: 700, batch_size: 4}}
  detailed-compare: {<<: *detailed, format: detailed-compare}
train: {subset: first}
sweep:
  train.rows: [1000, 4000]
