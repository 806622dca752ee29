name: formats-small
description: The study `formats` with small models and a short recipe; not a replication.
cost: 12 runs, about 40 core-minutes
extends: lee-small
models:
  reverse: &line
    {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: learned, format: reverse}
  plain: {<<: *line, format: plain}
  simplified: &simplified {<<: *line, format: simplified, train: {epoch_steps: 300, batch_size: 32}}
  detailed: &detailed {<<: *line, max_positions: 384, format: detailed, train: {epoch_steps: 400, batch_size: 8}}
train: {subset: first}
seeds: [0]
sweep:
  train.rows: [250, 1000, 4000]
published_curves:
  source: Lee et al. (2023), Teaching Arithmetic to Small Transformers
  against: train.rows
  accuracy:
    plain: {250: 0, 500: 0, 1000: 0.004, 2000: 0.017, 3000: 0.287, 4000: 0.623, 5000: 0.811, 10000: 0.874}
    reverse: {250: 0, 500: 0, 1000: 0.016, 2000: 0.306, 3000: 0.791, 4000: 0.982, 5000: 0.998, 10000: 1}
    simplified: {250: 0.004, 500: 0.001, 1000: 0.846, 2000: 0.997, 3000: 0.998, 4000: 0.999, 5000: 1, 10000: 1}
    detailed: {250: 0.595, 500: 0.928, 1000: 0.998, 2000: 0.996, 3000: 1, 4000: 1, 5000: 0.999, 10000: 1}
