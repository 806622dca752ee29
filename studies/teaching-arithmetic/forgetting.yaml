name: forgetting
description: Trained on four-digit sums alone, does a model forget shorter ones? `val` follows them.
cost: 24 runs, for a GPU
extends: lee
data:
  splits:
    train_4: [{digits: 4, min_digits: 4, count: 10000}]
    digits4: [{digits: 4, min_digits: 4, count: 2000}]
models:
  reverse: &line {arch: nanogpt, format: reverse}
  plain: &plain {<<: *line, format: plain}
  simplified: &simplified
    arch: nanogpt
    max_positions: 1024
    format: simplified
    train: &long {epoch_steps: 1000, batch_size: 16, windows: 1024, warmup_steps: 0}
  detailed: &detailed
    arch: nanogpt
    max_positions: 1024
    format: detailed
    train: {epoch_steps: 2500, batch_size: 16, windows: 1024, warmup_steps: 0}
  reverse-then-4:
    <<: *line
    train: {start_from: reverse, split: train_4, lr: 5e-6, min_lr: 0}
  plain-then-4:
    <<: *plain
    train: {start_from: plain, split: train_4, lr: 1e-4, min_lr: 0}
  simplified-then-4:
    <<: *simplified
    train: {<<: *long, start_from: simplified, split: train_4, lr: 1e-5, min_lr: 0, rows: 5000}
  detailed-then-4:
    <<: *detailed
    train: {<<: *long, start_from: detailed, split: train_4, epoch_steps: 250, batch_size: 80, lr: 1e-6, min_lr: 0}
train: {subset: first}
