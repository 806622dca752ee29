name: multiplication-small
description: The study `multiplication` with small models and a short recipe; not a replication.
cost: 9 runs, about 23 core-minutes
extends: lee-small
data:
  operation: mul
  digits: 2
  splits:
    train: [{count: 3000, sampling: balanced-digits}]
models:
  reverse: &line
    {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: learned, format: reverse}
  plain: {<<: *line, format: plain}
  detailed: &detailed {<<: *line, max_positions: 384, format: detailed, train: {epoch_steps: 1600, batch_size: 8}}
