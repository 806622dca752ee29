name: tuning
description: The published sweep of the Transformer's learning rate and weight decay, on Study 1.
cost: 24 runs, about 75 core-hours (an estimate)
extends: study1
models:
  lstm: null
  transformer: null
  sinusoidal: &sinusoidal
    arch: transformer
    width: 256
    heads: 8
    layers: 3
    dropout: 0.1
    norm: post
    embedding_scale: null
  sinusoidal-slow: {<<: *sinusoidal, train: {lr: 1e-4}}
  sinusoidal-fast: {<<: *sinusoidal, train: {lr: 1e-3}}
  decay-0.01: {<<: *sinusoidal, train: {weight_decay: 0.01}}
  decay-0.1: {<<: *sinusoidal, train: {weight_decay: 0.1}}
  rope: &rope {<<: *sinusoidal, positions: rope}
  rope-slow: {<<: *rope, train: {lr: 1e-4}}
  rope-fast: {<<: *rope, train: {lr: 1e-3}}
train: {lr: 3e-4}
