# Settings were chosen on val, and on generated rows of 6 operators that are in no split.
name: battery-tree
description: The battery, taken by a tree model that learns its own parse and has no digit columns.
cost: 3 runs, about 8 core-minutes each
extends: battery
models:
  tree: {arch: tree, parse: learned, cell: gated}
train: {epochs: 48, batch_size: 256, batches: shuffled, optimizer: muon, lr: 1e-2, warmup_steps: 100, select: last}
seeds: [0, 1, 2]
