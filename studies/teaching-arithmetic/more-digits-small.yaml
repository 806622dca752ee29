name: more-digits-small
description: The study `more-digits` with small models and a short recipe; not a replication.
cost: 36 runs, about 55 core-minutes
extends: lee-small
data:
  splits:
    train_4: [{digits: 4, count: 10000, sampling: rising}]
    digits4: [{digits: 4, min_digits: 4, count: 500}]
models:
  reverse: &line
    {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: learned, format: reverse}
  plain: &plain {<<: *line, format: plain}
  simplified: &simplified {<<: *line, format: simplified, train: {epoch_steps: 300, batch_size: 32}}
  detailed: &detailed {<<: *line, max_positions: 448, format: detailed, train: {epoch_steps: 400, batch_size: 8}}
  reverse-then-1000:
    <<: *line
    train: &reverse-stage {start_from: reverse, split: train_4, rows: 1000, epoch_steps: 150}
  plain-then-1000:
    <<: *plain
    train: &plain-stage {start_from: plain, split: train_4, rows: 1000, epoch_steps: 150}
  simplified-then-1000:
    <<: *simplified
    train: &simplified-stage {start_from: simplified, split: train_4, rows: 1000, batch_size: 32, epoch_steps: 150}
  detailed-then-1000:
    <<: *detailed
    train: &detailed-stage {start_from: detailed, split: train_4, rows: 1000, batch_size: 8, epoch_steps: 150}
  reverse-then-5000: {<<: *line, train: {<<: *reverse-stage, rows: 5000}}
  plain-then-5000: {<<: *plain, train: {<<: *plain-stage, rows: 5000}}
  simplified-then-5000: {<<: *simplified, train: {<<: *simplified-stage, rows: 5000}}
  detailed-then-5000: {<<: *detailed, train: {<<: *detailed-stage, rows: 5000}}
train: {subset: first}
