name: sorl-small
description: The study `sorl` with a small model and a short recipe; not a replication.
cost: 15 runs, about 20 core-minutes
extends: sorl
data:
  splits:
    train: [{count: 25000}]
    val: [{count: 300}]
models:
  sorl: &small {width: 48, heads: 3, feedforward: 96}
  one-token: *small
  baseline: {<<: *small, train: {min_lr: 0}}
  equal-schedule: *small
  equal-compute: {<<: *small, train: {epoch_steps: 2700}}
train:
  epochs: 5
  epoch_steps: 300
  batch_size: 32
  optimizer: muon
  lr: 5e-3
  min_lr: 5e-4
  warmup_steps: 100
  scored_rows: 500
  watched_rows: 0
