# Settings were chosen on the validation split alone.
name: end-to-end
description: A small Transformer with rotary positions and no step labels, on Study 1's rows.
cost: 3 runs, about 3 core-minutes each
data: {task: published, study: study1}
models:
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
train:
  epochs: 36
  batches: by-length
  optimizer: muon
  lr: 8e-3
  warmup_steps: 200
  betas: [0.9, 0.98]
  weight_decay: 0.1
  clip: 1
  tie_break: first
seeds: [0, 1, 2]
