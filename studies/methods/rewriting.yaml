# Settings were chosen on the validation split alone.
name: rewriting
description: Learn to mark and solve one bracket at a time, from the steps of Study 1's 8,000 rows alone.
cost: 3 runs, about 5 core-minutes each
data: {task: published, study: study1}
models:
  rewriting: {arch: rewriter, format: rewriting, decoder: rewriting}
train: {epochs: 16, lr: 5e-3, warmup_steps: 200, betas: [0.9, 0.98], weight_decay: 0.1, clip: 1, select: last}
seeds: [0, 1, 2]
