# Settings were chosen on val alone.
name: tree-signed
description: The tree model with a learned parse, and with neither ten's complement nor the layout of long multiplication.
cost: 3 runs, about 1.5 core-minutes each
extends: tree-learned
models:
  tree: {cell: signed}
train: {epochs: 30}
