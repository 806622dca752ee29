name: fair-comparison
description: Two models of one size, tuned alike and trained until they fit, on longer expressions. `init` starts from this.
cost: 16 runs, about 10 minutes on 2 cores
data:
  task: expressions
  operands: [1, 9]
  operators: [+, "-"]
  splits:
    train: [{ops: 1, count: 80}, {ops: 2, count: 1500}]
    val: [{ops: 2, count: 200}]
    test: [{ops: 2, count: 400}]
    ood: [{ops: 3, count: 400}]
models:
  lstm: {arch: lstm}
  transformer: {arch: transformer}
parameters: 50000
tune: auto
train: {epochs: 100, until_fit: true}
seeds: [0, 1, 2]
