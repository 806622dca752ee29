# The data of `thoughtworks/arithmetic-sorl-data`, drawn afresh. To get its files: export add_6digit --as parquet
name: add_6digit
description: 500,000 six-digit sums with a sub-task label for each digit, and a model of Quirke et al.'s size.
cost: 3 runs, for a GPU; the data takes under a minute
data:
  task: carries
  operation: add
  digits: 6
  either_order: false
  splits:
    train: [{count: 500000}]
    val: [{count: 10000}]
models:
  gpt: {arch: gpt, width: 510, heads: 3, layers: 2, dropout: 0, positions: learned}
format: fixed-width
decoder: fixed-width
train:
  epochs: 15
  epoch_steps: 1000
  lr: 8e-5
  warmup_steps: 3000
  betas: [0.9, 0.98]
  weight_decay: 0.1
  select: last
  clip: null
diagnostics: [subtasks]
seeds: [0, 1, 2]
