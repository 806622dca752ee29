# The other small sweeps extend this one, and so share its Transformer and recipe.
name: positions-small
description: The study `positions` with a small Transformer; not a replication. Not every model fits.
cost: 15 runs, about 50 core-minutes
data: {task: published, study: study1}
models:
  sinusoidal: &small
    arch: transformer
    width: 64
    heads: 4
    layers: 2
    decoder_layers: 1
    feedforward: 128
    dropout: 0
    embedding_scale: 1
    norm: pre
  learned: {<<: *small, positions: learned}
  rope: {<<: *small, positions: rope}
  alibi: {<<: *small, positions: alibi}
  nope: {<<: *small, positions: none, decoder_positions: sinusoidal}
train:
  epochs: 13
  epoch_steps: 500
  batches: by-length
  optimizer: muon
  lr: 8e-3
  warmup_steps: 200
  betas: [0.9, 0.98]
  weight_decay: 0.05
  clip: 1
  select: last
  scored_rows: 2000
seeds: [0, 1, 2]
