name: end-to-end
description: A small Transformer with rotary positions and no step labels, on Study 1's rows.
cost: 3 runs, about 6 core-minutes each
extends: study1-small
models:
  lstm: null
  transformer: {positions: rope, norm: pre}
train: {epochs: 60}
