name: fair-transformer-small
description: The study `fair-transformer` with a small Transformer; not a replication. Not every model fits.
cost: 12 runs, about 38 core-minutes
extends: positions-small
models: {learned: null, rope: null, alibi: null, nope: null}
sweep:
  models.sinusoidal.embedding_scale: [16, 1]
  models.sinusoidal.norm: [post, pre]
