name: noisy-scratchpads
description: Does a scratchpad still help when its digits or carries are random?
cost: 72 runs, for a GPU
extends: lee
models:
  reverse: null
  simplified: &simplified
    arch: nanogpt
    max_positions: 1024
    format: simplified
    train: {epoch_steps: 1000, batch_size: 16, windows: 1024, warmup_steps: 0}
  random-digits: {<<: *simplified, format: {name: simplified, noise: digits}}
  random-carries: {<<: *simplified, format: {name: simplified, noise: carries}}
  both-random: {<<: *simplified, format: {name: simplified, noise: both}}
train: {subset: first}
sweep:
  train.rows: [1000, 2000, 3000, 4000, 5000, 10000]
published_curves:
  source: Lee et al. (2023), Teaching Arithmetic to Small Transformers
  accuracy:
    simplified: {250: 0.004, 500: 0.001, 1000: 0.846, 2000: 0.997, 3000: 0.998, 4000: 0.999, 5000: 1, 10000: 1}
    random-digits: {1000: 0.104, 2000: 0.973, 3000: 0.983, 4000: 0.997, 5000: 0.997, 10000: 1}
    random-carries: {1000: 0.113, 2000: 0.986, 3000: 0.993, 4000: 0.999, 5000: 0.994, 10000: 1}
    both-random: {1000: 0.006, 2000: 0.789, 3000: 0.902, 4000: 0.927, 5000: 0.91, 10000: 0.984}
