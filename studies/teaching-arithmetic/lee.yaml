name: lee
description: Lee et al.'s NanoGPT and recipe, on 10,000 reversed three-digit sums. Their other studies extend this one.
cost: 3 runs, for a GPU
data:
  task: digits
  digits: 3
  either_order: false
  splits:
    train: [{count: 10000, sampling: balanced}]
    val: [{count: 500}]
    test: [{count: 9900}]
models:
  reverse: {arch: nanogpt, format: reverse}
decoder: {name: sample, temperature: 0.8, top_k: 200}
train:
  epochs: 20
  epoch_steps: 250
  batch_size: 256
  windows: 256
  loss: all
  lr: 1e-3
  min_lr: 1e-4
  betas: [0.9, 0.99]
  weight_decay: 0.1
  decay_on: matrices
  clip: 1
  select: last
  warmup_steps: 100
seeds: [0, 1, 2]
