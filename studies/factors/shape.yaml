name: shape
description: Only the shape moves. Four operators at depth 4; train on chains that nest left, test on those that nest right.
cost: 9 runs, about 20 core-minutes
extends: depth
data:
  operators: "+-*"  # an exact division is far rarer on one side than on the other
  splits:
    train: [{ops: 4, shape: chain-left, count: 16000}]
    val: [{ops: 4, shape: chain-left, count: 500}]
    test: [{ops: 4, shape: chain-left, count: 1000}]
    ood: [{ops: 4, shape: chain-right, count: 1000}]
