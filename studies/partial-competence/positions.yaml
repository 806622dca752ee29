name: positions
description: The published sweep of the Transformer's position schemes, on Study 1.
cost: 15 runs, about 45 core-hours (an estimate)
extends: study1
models:
  lstm: null
  transformer: null
  sinusoidal: &published
    arch: transformer
    width: 256
    heads: 8
    layers: 3
    dropout: 0.1
    norm: post
    embedding_scale: null
  learned: {<<: *published, positions: learned}
  rope: {<<: *published, positions: rope}
  alibi: {<<: *published, positions: alibi}
  nope: {<<: *published, positions: none, decoder_positions: sinusoidal}
train: {lr: 3e-4}
