name: binary
description: Trained on binary sums of 10 bits, does a small GPT manage 11?
cost: 3 runs, about a core-minute each
data:
  task: expressions
  operators: ["+"]
  operands: [512, 1023]
  commuted_overlap: true
  splits:
    train: [{ops: 1, count: 10000}]
    val: [{ops: 1, count: 200}]
    test: [{ops: 1, count: 1000}]
    bits11: [{ops: 1, count: 1000, operands: [1024, 2047]}]
models:
  reverse:
    arch: gpt
    width: 48
    heads: 3
    layers: 3
    feedforward: 96
    dropout: 0
    positions: learned
    format: {name: binary, reverse: true}
train:
  epochs: 5
  epoch_steps: 600
  batch_size: 32
  optimizer: muon
  lr: 8e-3
  betas: [0.9, 0.98]
  weight_decay: 0.1
  clip: 1
  select: last
  scored_rows: 500
  warmup_steps: 100
seeds: [0, 1, 2]
