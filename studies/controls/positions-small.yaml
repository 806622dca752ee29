name: positions-small
description: The study `positions` with small models and a short recipe; not a replication.
cost: 15 runs, about 40 core-minutes
extends: study1-small
models: {lstm: null}
sweep:
  models.transformer.positions: [sinusoidal, learned, rope, alibi, none]
