# The window was chosen on a smaller problem: training on 1-5 digits, and scoring 10.
name: long-addition-small
description: The study `long-addition` with small models and a short recipe; not a replication.
cost: 12 runs, about 35 core-minutes
data:
  task: digits
  digits: 10
  either_order: false
  splits:
    train: [{count: 100000, sampling: grid}]
    val: [{count: 500, sampling: grid}]
    test: [{count: 1000, min_digits: 10, equal_lengths: true}]
    digits20: [{count: 1000, digits: 20, min_digits: 20, equal_lengths: true}]
    grid: [{count: 8000, digits: 20, sampling: grid}]
models:
  coupled: &coupled
    arch: gpt
    width: 64
    heads: 2
    layers: 2
    feedforward: 128
    dropout: 0
    positions: coupled
    max_positions: 23
    window: 2
    format: coupled
  no-window: &published {<<: *coupled, window: null}
  abacus: {<<: *published, positions: abacus, format: abacus}
  ordinary: {<<: *published, positions: learned, max_positions: 72}
train:
  epochs: 8
  epoch_steps: 500
  batch_size: 32
  optimizer: muon
  lr: 5e-3
  betas: [0.9, 0.98]
  weight_decay: 0.1
  clip: 1
  select: last
  scored_rows: 2000
  warmup_steps: 100
seeds: [0, 1, 2]
