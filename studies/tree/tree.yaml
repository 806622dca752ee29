# Settings were chosen on val, and on generated rows of 6 operators that are in no split.
name: tree
description: Given the parse tree and digit columns, but no step labels, does one small cell learn Study 1's arithmetic?
cost: 3 runs, about 2.5 core-minutes each
data: {task: published, study: study1}
models:
  tree: {arch: tree, cell: columns, rank: null}
train:
  epochs: 100
  batch_size: 128
  lr: 1e-2
  betas: [0.9, 0.98]
  weight_decay: 0.5
  clip: 1
  select: last
  watched_rows: 0
  warmup_steps: 100
seeds: [0, 1, 2]
