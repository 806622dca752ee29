# The sizes and schedule are those of Cho et al.'s script. The layers are our GPT's, without their gates and double norms.
name: long-addition
description: Train on sums of 1-30 digits and test to 100, with position coupling, Abacus and ordinary positions.
cost: 9 runs, for a GPU
data:
  task: digits
  digits: 30
  either_order: false
  splits:
    train: [{count: 1000000, sampling: grid}]
    val: [{count: 900, sampling: grid}]
    test: [{count: 1000, min_digits: 30, equal_lengths: true}]
    digits60: [{count: 1000, digits: 60, min_digits: 60, equal_lengths: true}]
    digits100: [{count: 1000, digits: 100, min_digits: 100, equal_lengths: true}]
    grid: [{count: 72000, digits: 60, sampling: grid}]
models:
  coupled: &coupled
    arch: gpt
    width: 1024
    heads: 4
    layers: 1
    feedforward: 2048
    dropout: 0
    positions: coupled
    max_positions: 202
    format: coupled
  abacus: {<<: *coupled, heads: 16, layers: 16, positions: abacus, max_positions: 130, format: abacus}
  ordinary: {<<: *coupled, positions: learned, max_positions: 320}
train:
  epochs: 50
  epoch_steps: 1000
  batch_size: 1000
  lr: 1e-4
  min_lr: 1e-5
  warmup_steps: 500
  clip: 1
  select: last
  weight_decay: 0
seeds: [0, 1, 2]
