# Settings were chosen on val, and on generated rows of 7 operators that are in no split.
name: tree-learned
description: With no parser and no step labels, does one small cell learn Study 1's arithmetic, and its trees?
cost: 3 runs, about 3 core-minutes each
data: {task: published, study: study1}
models:
  tree: {arch: tree, parse: learned, cell: columns}
train: {epochs: 160, batch_size: 128, lr: 1e-2, betas: [0.9, 0.98], weight_decay: 0.5, select: last, watched_rows: 0}
seeds: [0, 1, 2]
