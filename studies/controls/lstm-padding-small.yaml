name: lstm-padding-small
description: The study `lstm-padding` with small models and a short recipe; not a replication.
cost: 12 runs, about an hour of one core
extends: study1-small
models: {transformer: null}
sweep:
  models.lstm.source_width: [64, null]
  models.lstm.thinking_steps: [0, 16]
