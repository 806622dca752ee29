name: data-size-small
description: The study `data-size` with small models and a short recipe; not a replication.
cost: 18 runs, about 80 core-minutes
extends: study1-small
data:
  task: expressions
  splits:
    train: [{ops: 3, count: 8000}]
    val: [{ops: 3, count: 1000}]
    test: [{ops: 3, count: 1000}]
    ood: [{ops: 4, count: 1000}]
sweep:
  data.splits.train.0.count: [2000, 8000, 32000]
