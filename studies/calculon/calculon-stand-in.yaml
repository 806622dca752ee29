# Settings were chosen on the training rows and val alone.
name: calculon-stand-in
description: The study `calculon` with a small GPT that merges digits, trained from scratch, as a stand-in for GPT-2.
cost: 3 runs, about 17 core-minutes
extends: calculon
data:
  splits:
    val: [{digits: 5, min_digits: 5, equal_lengths: true, count: 200}]
    digits2: [{digits: 2, count: 500, stands_in_for: a GPT-3 test set}]
    digits3: [{digits: 3, count: 500, stands_in_for: a GPT-3 test set}]
    digits4: [{digits: 4, count: 500, stands_in_for: a GPT-3 test set}]
    digits5: [{digits: 5, count: 500, stands_in_for: a GPT-3 test set}]
    equal5: [{digits: 5, min_digits: 5, equal_lengths: true, count: 1000}]
models:
  decomposition: &small
    arch: gpt
    width: 64
    heads: 4
    layers: 3
    feedforward: 128
    dropout: 0
    embedding_scale: 1
    norm: pre
    positions: rope
    format: {name: calculon-decomposition, tokens: chunks}
  spaced: {<<: *small, format: {name: calculon-spaced, tokens: chunks}}
  # Its rows are short, so it needs more epochs to fit them, and can afford them.
  baseline: {<<: *small, format: {name: calculon-baseline, tokens: chunks}, train: {epochs: 50, batch_size: 128}}
train:
  epochs: 16
  batch_size: 32
  batches: by-length
  loss: answer
  optimizer: muon
  lr: 8e-3
  warmup_steps: 200
  betas: [0.9, 0.98]
  weight_decay: 0.1
  scored_rows: 1000
  watched_rows: 0
seeds: [0]
