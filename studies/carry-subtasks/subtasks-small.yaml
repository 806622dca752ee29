# Settings were chosen on the validation split alone.
name: subtasks-small
description: The study `subtasks` with a small model and a short recipe; not a replication.
cost: 6 runs, about 4 core-minutes
data:
  task: carries
  either_order: false
  splits:
    train: [{count: 100000}]
    val: [{count: 1000}]
    uniform: [{count: 10000, enrichment: 0}]
  evaluation: true
models:
  gpt: &gpt
    {arch: gpt, width: 48, heads: 3, layers: 2, feedforward: 96, dropout: 0, positions: learned, max_positions: 24}
  brief: {<<: *gpt, train: {epochs: 5}}  # a quarter of the steps, to leave failures to look at
format: fixed-width
decoder: fixed-width
train:
  epochs: 20
  epoch_steps: 150
  optimizer: muon
  lr: 8e-3
  betas: [0.9, 0.98]
  weight_decay: 0.1
  clip: 1
  select: last
  scored_rows: 1000
  warmup_steps: 100
diagnostics: [subtasks]
seeds: [0, 1, 2]
