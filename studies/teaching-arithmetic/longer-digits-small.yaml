# Settings were chosen on the training rows and val alone.
name: longer-digits-small
description: The study `longer-digits` with small models and a short recipe; not a replication.
cost: 24 runs, about 85 core-minutes
extends: lee-small
data:
  splits:
    train: [{count: 10000, sampling: rising}]
models:
  reverse: &line
    {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: rope, format: reverse}
  plain: {<<: *line, format: plain}
  simplified: &simplified {<<: *line, format: simplified, train: {epoch_steps: 800, batch_size: 16}}
  detailed: &detailed {<<: *line, format: detailed, train: {epoch_steps: 500, batch_size: 4}}
sweep:
  data.digits: [5, 7]
