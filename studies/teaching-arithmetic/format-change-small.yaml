name: format-change-small
description: The study `format-change` with small models and a short recipe; not a replication.
cost: 18 runs, about 43 core-minutes
extends: lee-small
data:
  splits:
    train_4: [{digits: 4, count: 20000, sampling: rising}]
    digits4: [{digits: 4, min_digits: 4, count: 500}]
models:
  reverse: &model {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: rope, format: reverse}
  detailed: {<<: *model, format: detailed, train: &long-rows {epoch_steps: 500, batch_size: 4}}
  reverse-to-reverse:
    {<<: *model, format: reverse, train: {start_from: reverse, split: train_4, rows: 10000}}
  reverse-to-detailed:
    {<<: *model, format: detailed, train: {<<: *long-rows, start_from: reverse, split: train_4, rows: 2000}}
  detailed-to-reverse:
    {<<: *model, format: reverse, train: {start_from: detailed, split: train_4, rows: 10000}}
  detailed-to-detailed:
    {<<: *model, format: detailed, train: {<<: *long-rows, start_from: detailed, split: train_4, rows: 2000}}
train: {subset: first}
