name: matrix-completion-small
description: The study `matrix-completion` with small models and a short recipe; not a replication.
cost: 54 runs, about 26 core-minutes
extends: lee-small
data:
  digits: 2
  splits:
    train: [{count: 4000}]
    test: [{count: 1000}]
models:
  reverse: &line
    {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: learned, format: reverse}
  plain: {<<: *line, format: plain}
  completion: {arch: matrix-completion, size: 100, decoder: greedy, train: {epochs: 0, windows: null, loss: answer}}
train: {subset: first}
sweep:
  train.rows: [250, 500, 1000, 1500, 2000, 4000]
