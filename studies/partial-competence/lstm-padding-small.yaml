name: lstm-padding-small
description: The study `lstm-padding` with a small LSTM; not a replication. Not every model fits.
cost: 9 runs, about 58 core-minutes
extends: study1-small
models:
  padded: &small
    arch: lstm
    embedding: 32
    hidden: 128
    dropout: 0
    source_width: 64
    attention: false
    train: {lr: 6e-3}
  thinking: {<<: *small, source_width: null, thinking_steps: 16}
  transformer: null
train: {epochs: 40}
