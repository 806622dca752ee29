name: data-size
description: How does accuracy grow with the training set? The epochs are the same, so more rows also get more steps.
cost: 18 runs, about 60 core-hours (an estimate)
extends: study1
data:
  task: expressions
  commuted_overlap: true
  splits:
    train: [{ops: 3, count: 8000}]
    val: [{ops: 3, count: 1000}]
    test: [{ops: 3, count: 1000}]
    ood: [{ops: 4, count: 1000}]
sweep:
  data.splits.train.0.count: [2000, 8000, 32000]
