name: shape
description: Train on chains that nest left, and test on those that nest right. `battery` has a cleaner test of shape.
cost: 9 runs, about 20 core-minutes
extends: depth
data:
  operators: "+-*"  # an exact division is far rarer on one side than on the other
  splits:
    train: [{ops: 4, shape: chain-left, count: 16000}]
    val: [{ops: 4, shape: chain-left, count: 500}]
    test: [{ops: 4, shape: chain-left, count: 1000}]
    ood: [{ops: 4, shape: chain-right, count: 1000}]
