name: forgetting-small
description: The study `forgetting` with small models and a short recipe; not a replication.
cost: 24 runs, about 60 core-minutes
extends: lee-small
data:
  splits:
    train_4: [{digits: 4, min_digits: 4, count: 10000}]
    digits4: [{digits: 4, min_digits: 4, count: 500}]
models:
  reverse: &line
    {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: learned, format: reverse}
  plain: &plain {<<: *line, format: plain}
  simplified: &simplified {<<: *line, format: simplified, train: {epoch_steps: 300, batch_size: 32}}
  detailed: &detailed {<<: *line, max_positions: 448, format: detailed, train: {epoch_steps: 400, batch_size: 8}}
  reverse-then-4:
    <<: *line
    train: {start_from: reverse, split: train_4}
  plain-then-4:
    <<: *plain
    train: {start_from: plain, split: train_4}
  simplified-then-4:
    <<: *simplified
    train: {start_from: simplified, split: train_4, batch_size: 32, epoch_steps: 400}
  detailed-then-4:
    <<: *detailed
    train: {start_from: detailed, split: train_4, batch_size: 8, epoch_steps: 200}
