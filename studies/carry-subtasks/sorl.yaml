# The authors' 2-layer, 1-head, width-128 setting on 100,000 rows, and the controls that they lacked.
name: sorl
description: Do SoRL's abstraction tokens help, beyond its schedule, its compute and its extra positions?
cost: 15 runs, for a GPU
data:
  task: carries
  operation: add_sub
  either_order: false
  splits:
    train: [{count: 100000}]
    val: [{count: 1000}]
  evaluation: true
models:
  sorl: {arch: sorl}
  one-token: {arch: sorl, abstractions: 1}
  baseline: &plain {arch: sorl, abstractions: 0, train: {schedule: cosine, hold: 0, min_lr: 0}}
  equal-schedule: {<<: *plain, train: {}}
  # A SoRL step is 9 passes forwards and 1 both ways over 40 tokens, and a plain step over 20: 9 plain steps in all.
  equal-compute: {<<: *plain, train: {epoch_steps: 14067}}
format: fixed-width
decoder: fixed-width
train:
  epochs: 20
  epoch_steps: 1563
  lr: 8e-5
  min_lr: 8e-6
  warmup_steps: 938
  schedule: linear
  hold: 0.6
  weight_decay: 0.01
  clip: 1
  select: last
diagnostics: [subtasks]
seeds: [0, 1, 2]
style: {models: {sorl: SoRL, one-token: SoRL with one token}}
