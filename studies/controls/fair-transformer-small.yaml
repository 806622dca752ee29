name: fair-transformer-small
description: The study `fair-transformer` with a small Transformer and a short recipe; not a replication.
cost: 12 runs, about 15 core-minutes
extends: positions-small
models: {learned: null, rope: null, alibi: null, nope: null}
sweep:
  models.sinusoidal.embedding_scale: [16, 1]
  models.sinusoidal.norm: [post, pre]
