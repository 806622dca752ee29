name: tuning-small
description: The study `tuning` with small models and a short recipe; not a replication.
cost: 24 runs, about an hour of one core
extends: study1-small
models: {lstm: null}
sweep:
  models.transformer.positions: [sinusoidal, rope]
  train.lr: [1e-3, 3e-3]
  train.weight_decay: [0, 0.1]
