name: length
description: Only the operator count moves. Depth 4 throughout; train on 5 operators, test on 6 to 8.
cost: 9 runs, about 20 core-minutes
extends: depth
data:
  splits:
    train: [{ops: 5, depth: 4, count: 16000}]
    val: [{ops: 5, depth: 4, count: 500}]
    test: [{ops: 5, depth: 4, count: 1000}]
    ood: [{ops: 6, depth: 4, count: 1000}, {ops: 7, depth: 4, count: 1000}, {ops: 8, depth: 4, count: 1000}]
