name: matrix-completion
description: How many cells of the table of two-digit sums does a model need, beside a rule that fills it in?
cost: 54 runs, for a GPU
extends: lee
data:
  digits: 2
  splits:
    train: [{count: 4000}]
    test: [{count: 2000}]
models:
  reverse: &line {arch: nanogpt, format: reverse}
  plain: {<<: *line, format: plain}
  completion: {arch: matrix-completion, size: 100, decoder: greedy, train: {epochs: 0, windows: null, loss: answer}}
train: {subset: first}
sweep:
  train.rows: [250, 500, 1000, 1500, 2000, 4000]
