name: longer-digits-small
description: The study `longer-digits` with small models and a short recipe; not a replication.
cost: 24 runs, about 80 core-minutes (an estimate)
extends: lee-small
data:
  splits:
    train: [{count: 10000, sampling: rising}]
models:
  reverse: &line
    {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: learned, format: reverse}
  plain: {<<: *line, format: plain}
  simplified: &simplified {<<: *line, format: simplified, train: {epoch_steps: 300, batch_size: 32}}
  detailed: &detailed {<<: *line, max_positions: 768, format: detailed, train: {epoch_steps: 400, batch_size: 8}}
sweep:
  data.digits: [5, 7]
