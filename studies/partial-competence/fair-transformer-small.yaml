name: fair-transformer-small
description: The study `fair-transformer` with a small Transformer; not a replication. Its 6,500 steps fit an embedding scale of 1, and not one of 16.
cost: 12 runs, about 38 core-minutes
extends: positions-small
models: {learned: null, rope: null, alibi: null, nope: null}
sweep:
  models.sinusoidal.embedding_scale: [16, 1]
  models.sinusoidal.norm: [post, pre]
