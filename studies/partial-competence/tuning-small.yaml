name: tuning-small
description: The study `tuning` with a small Transformer; not a replication. Not every model fits.
cost: 18 runs, about 65 core-minutes
extends: positions-small
models:
  learned: null
  alibi: null
  nope: null
  rope-slow: &rope
    arch: transformer
    width: 64
    heads: 4
    layers: 2
    decoder_layers: 1
    feedforward: 128
    dropout: 0
    embedding_scale: 1
    norm: pre
    positions: rope
    train: {lr: 2e-3}
  rope-fast: {<<: *rope, train: {lr: 3e-2}}
  rope-no-decay: {<<: *rope, train: {weight_decay: 0}}
  rope-adamw: {<<: *rope, train: {optimizer: adamw}}
