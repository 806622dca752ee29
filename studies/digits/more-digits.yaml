name: more-digits
description: Having learned three digits, how many further rows teach a model four?
cost: 36 runs, for a GPU
extends: lee
data:
  splits:
    train_4: [{digits: 4, count: 10000, sampling: rising}]
    digits4: [{digits: 4, min_digits: 4, count: 2000}]
models:
  reverse: &line {arch: nanogpt, format: reverse}
  plain: &plain {<<: *line, format: plain}
  simplified: &simplified
    arch: nanogpt
    max_positions: 1024
    format: simplified
    train: {epoch_steps: 1000, batch_size: 16, windows: 1024, warmup_steps: 0}
  detailed: &detailed
    arch: nanogpt
    max_positions: 1024
    format: detailed
    train: {epoch_steps: 2500, batch_size: 16, windows: 1024, warmup_steps: 0}
  reverse-then-1000:
    <<: *line
    train: {start_from: reverse, split: train_4, rows: 1000, lr: 5e-4}
  reverse-then-5000:
    <<: *line
    train: {start_from: reverse, split: train_4, rows: 5000, lr: 5e-4}
  plain-then-1000:
    <<: *plain
    train: {start_from: plain, split: train_4, rows: 1000, lr: 5e-4}
  plain-then-5000:
    <<: *plain
    train: {start_from: plain, split: train_4, rows: 5000, lr: 5e-4}
  simplified-then-1000:
    <<: *simplified
    train: {start_from: simplified, split: train_4, rows: 1000, batch_size: 16, windows: 1024, lr: 5e-4}
  simplified-then-5000:
    <<: *simplified
    train: {start_from: simplified, split: train_4, rows: 5000, batch_size: 16, windows: 1024, lr: 5e-4}
  detailed-then-1000:
    <<: *detailed
    train: {start_from: detailed, split: train_4, rows: 1000, batch_size: 16, windows: 1024, lr: 5e-4}
  detailed-then-5000:
    <<: *detailed
    train: {start_from: detailed, split: train_4, rows: 5000, batch_size: 16, windows: 1024, lr: 5e-4}
