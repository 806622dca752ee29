name: calculon-subtraction-small
description: The study `calculon` on differences of two digits, with a small GPT in place of GPT-2.
cost: 3 runs, about 5 core-minutes
extends: calculon
data:
  operation: sub
  splits:
    train: [{digits: 2, count: 3000}]
    digits3: null
    digits4: null
    digits5: null
models:
  baseline: null
  spaced: null
  decomposition: null
  decomposition-stand-in: &small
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
  spaced-stand-in: {<<: *small, format: {name: calculon-spaced, tokens: chunks}}
  baseline-stand-in: {<<: *small, format: {name: calculon-baseline, tokens: chunks}}
train:
  epochs: 5
  epoch_steps: 500
  loss: answer
  optimizer: muon
  lr: 8e-3
  warmup_steps: 200
  betas: [0.9, 0.98]
  weight_decay: 0.1
  scored_rows: 1000
  watched_rows: 0
seeds: [0]
