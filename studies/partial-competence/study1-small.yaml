# Settings were chosen on the validation split alone.
name: study1-small
description: Study 1's data with small models and a short recipe; not a replication.
cost: 6 runs, about 16 core-minutes
data: {task: published, study: study1}
models:
  lstm:
    arch: lstm
    embedding: 32
    hidden: 128
    dropout: 0
    source_width: null
    attention: false
    train: {lr: 6e-3}
  transformer:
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
    train: {epochs: 42, optimizer: muon, lr: 8e-3, warmup_steps: 200, betas: [0.9, 0.98], weight_decay: 0.05, select: last}
train:
  epochs: 28
  batches: by-length
  warmup_steps: 400
  weight_decay: 0.1
  clip: 1
  tie_break: first
seeds: [0, 1, 2]
