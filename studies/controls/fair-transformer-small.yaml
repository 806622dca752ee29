name: fair-transformer-small
description: The study `fair-transformer` with small models and a short recipe; not a replication.
cost: 12 runs, about 30 core-minutes
extends: study1-small
models: {lstm: null}
sweep:
  models.transformer.embedding_scale: [8, 1]
  models.transformer.norm: [post, pre]
