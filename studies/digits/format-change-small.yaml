name: format-change-small
description: The study `format-change` with small models; not a replication. Its 2,000 steps do not fit `detailed-to-reverse`.
cost: 18 runs, about 80 core-minutes
extends: lee-small
data:
  splits:
    train_4: [{digits: 4, count: 20000, sampling: rising}]
    digits4: [{digits: 4, min_digits: 4, count: 500}]
models:
  reverse: &model
    arch: gpt
    width: 48
    heads: 3
    layers: 3
    feedforward: 96
    dropout: 0
    positions: learned
    max_positions: 448
    format: reverse
  detailed: {<<: *model, format: detailed}
  reverse-to-reverse:
    {<<: *model, format: reverse, train: {start_from: reverse, split: train_4, rows: 10000}}
  reverse-to-detailed:
    {<<: *model, format: detailed, train: {start_from: reverse, split: train_4, rows: 2000}}
  detailed-to-reverse:
    {<<: *model, format: reverse, train: {start_from: detailed, split: train_4, rows: 10000}}
  detailed-to-detailed:
    {<<: *model, format: detailed, train: {start_from: detailed, split: train_4, rows: 2000}}
train: {epoch_steps: 400, batch_size: 16}
