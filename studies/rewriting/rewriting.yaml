# Settings were chosen on val, and on generated rows of 3-6 operators that are in no split.
name: rewriting
description: Learn to mark and solve one bracket at a time, from the steps of Study 1's 8,000 rows alone.
cost: 3 runs, about a core-minute each
data: {task: published, study: study1}
models:
  rewriting: {arch: rewriter, selector: window, solver: columns, width: 48, format: rewriting, decoder: rewriting}
train:
  epochs: 8
  batch_size: 128
  lr: 2e-2
  betas: [0.9, 0.98]
  weight_decay: 0.05
  clip: 1
  select: last
  scored_rows: 2000
  watched_rows: 0
  warmup_steps: 100
seeds: [0, 1, 2]
