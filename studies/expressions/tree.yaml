# The settings were chosen on val alone.
name: tree
description: Given the parse tree and digit columns, but no step labels, does one small cell learn Study 1's arithmetic?
cost: 3 runs, about 5 core-minutes each (an estimate)
data: {task: published, study: study1}
models:
  tree: {arch: tree, cell: columns}
train:
  epochs: 150
  batch_size: 128
  lr: 1.5e-2
  warmup_steps: 600
  weight_decay: 0.3
  clip: 1
  watched_rows: 0
seeds: [0, 1, 2]
