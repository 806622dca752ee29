# A curriculum from one operator to three. `direct` is its control, and takes as many steps as the three stages.
data:
  task: expressions
  operands: [1, 9]
  splits:
    train: [{ops: 3, count: 128}]
    train_one: [{ops: 1, count: 128}]
    train_two: [{ops: 2, count: 128}]
    val: [{ops: 3, count: 32}]
    test: [{ops: 3, count: 32}]
models:
  one: &lstm
    arch: lstm
    embedding: 8
    hidden: 16
    train: {split: train_one, select: last}
  two: {<<: *lstm, train: {start_from: one, split: train_two, select: last}}
  curriculum: {<<: *lstm, train: {start_from: two}}
  direct: {<<: *lstm, train: {epochs: 6}}
train: {epochs: 2, lr: 1e-2, warmup_steps: 2}
seeds: [0]
hidden_models: [one, two]
