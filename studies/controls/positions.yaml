name: positions
description: The published sweep of the Transformer's position schemes, on Study 1.
cost: 15 runs, about 45 core-hours (an estimate)
extends: study1
models:
  lstm: null
  transformer: null
  sinusoidal: {arch: transformer}
  learned: {arch: transformer, positions: learned}
  rope: {arch: transformer, positions: rope}
  alibi: {arch: transformer, positions: alibi}
  nope: {arch: transformer, positions: none, decoder_positions: sinusoidal}
train: {lr: 3e-4}
