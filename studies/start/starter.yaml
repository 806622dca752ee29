name: starter
description: Train at depth 3 and test at depth 4, on fresh data.
cost: 3 runs, about 2 minutes on 2 cores
data:
  task: expressions
  operands: [1, 9]
  splits:
    train: [{ops: 4, depth: 3, count: 8000}]
    val: [{ops: 4, depth: 3, count: 500}]
    test: [{ops: 4, depth: 3, count: 1000}]
    ood: [{ops: 4, depth: 4, count: 1000}]
models:
  lstm: {arch: lstm, embedding: 32, hidden: 64}
train: {epochs: 30, lr: 1e-2, batches: by-length}
seeds: [0, 1, 2]
