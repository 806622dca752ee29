name: calculon-subtraction-small
description: The study `calculon-small` on differences. GPT-2's 80 steps are too few to fit, so a small GPT stands in beside it.
cost: 6 runs, about 50 core-minutes (an estimate), of which the stand-ins take 5
extends: calculon-small
data: {operation: sub}
models:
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
    train:
      epochs: 5
      epoch_steps: 500
      batch_size: 32
      optimizer: muon
      lr: 8e-3
      warmup_steps: 200
      betas: [0.9, 0.98]
      weight_decay: 0.1
      scored_rows: 1000
  spaced-stand-in: {<<: *small, format: {name: calculon-spaced, tokens: chunks}}
  baseline-stand-in: {<<: *small, format: {name: calculon-baseline, tokens: chunks}}
