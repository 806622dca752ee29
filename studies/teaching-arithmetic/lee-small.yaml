# An example a row, the loss on its answer, and greedy decoding. The other small studies of digits extend this one.
name: lee-small
description: The study `lee` with small models and a short recipe; not a replication.
cost: 3 runs, about 2 core-minutes each
data:
  task: digits
  digits: 3
  either_order: false
  splits:
    train: [{count: 10000, sampling: balanced}]
    val: [{count: 200}]
    test: [{count: 1000}]
models:
  reverse: {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: learned, format: reverse}
train:
  epochs: 5
  epoch_steps: 600
  optimizer: muon
  lr: 8e-3
  betas: [0.9, 0.98]
  weight_decay: 0.1
  clip: 1
  select: last
  scored_rows: 500
  warmup_steps: 100
seeds: [0, 1, 2]
