name: fair-transformer-small
description: The study `fair-transformer` with a small Transformer; not a replication. Its 2,000 steps fit no model, so it shows only what learns fastest.
cost: 12 runs, about 15 core-minutes
extends: positions-small
models: {learned: null, rope: null, alibi: null, nope: null}
sweep:
  models.sinusoidal.embedding_scale: [16, 1]
  models.sinusoidal.norm: [post, pre]
