name: sine-small
description: The study `sine` with small models; not a replication.
cost: 18 runs, about 2 core-hours
extends: lee-small
data:
  operation: sin
  splits:
    train: [{count: 10000, sampling: uniform}]
models:
  reverse: &line {arch: causal, width: 64, heads: 4, layers: 3, feedforward: 96, format: reverse}
  plain: &plain {<<: *line, format: plain}
  detailed: &detailed {<<: *line, format: detailed, train: {epoch_steps: 2000, batch_size: 12}}
  plain-exact: {<<: *plain, scorer: {within: 0}, train: {start_from: plain, epochs: 0}}
  plain-loose: {<<: *plain, scorer: {within: 5e-3}, train: {start_from: plain, epochs: 0}}
  detailed-loose: {<<: *detailed, scorer: {within: 5e-3}, train: {start_from: detailed, epochs: 0}}
scorer: {name: tolerance, within: 5e-4}
train: {schedule: linear}
