# The other small sweeps extend this one, and so share its Transformer and recipe.
name: positions-small
description: The study `positions` with a small Transformer; not a replication. Its 2,000 steps fit no model, so it shows only what learns fastest.
cost: 15 runs, about 20 core-minutes
data: {task: published, study: study1}
models:
  sinusoidal: &small
    arch: transformer
    width: 48
    heads: 3
    layers: 2
    decoder_layers: 1
    feedforward: 96
    dropout: 0
    embedding_scale: 1
    norm: pre
  learned: {<<: *small, positions: learned}
  rope: {<<: *small, positions: rope}
  alibi: {<<: *small, positions: alibi}
  nope: {<<: *small, positions: none, decoder_positions: sinusoidal}
train:
  epochs: 8
  epoch_steps: 250
  batches: by-length
  optimizer: muon
  lr: 8e-3
  warmup_steps: 200
  betas: [0.9, 0.98]
  weight_decay: 0.1
  clip: 1
  scored_rows: 2000
seeds: [0, 1, 2]
