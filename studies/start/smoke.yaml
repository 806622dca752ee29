name: smoke
description: Tiny models on a few rows, to check an installation. Its numbers mean nothing.
cost: 2 runs, seconds
data:
  task: expressions
  operands: [1, 9]
  splits:
    train: [{ops: 1, count: 40}, {ops: 2, count: 216}]
    val: [{ops: 2, count: 32}]
    test: [{ops: 2, count: 32}]
    ood: [{ops: 3, count: 32}]
models:
  lstm: {arch: lstm, embedding: 8, hidden: 16}
  transformer: {arch: transformer, width: 16, heads: 2, layers: 1}
train: {epochs: 10, batch_size: 32, lr: 2e-2, warmup_steps: 4}
seeds: [0]
