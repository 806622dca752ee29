name: operator-pairs
description: Only a pairing is new. Train with no sum directly inside a product, and test on rows that have one.
cost: 9 runs, about 10 core-minutes
extends: depth
data:
  operators: "+-*"
  without_pairs: ["*+"]
  splits:
    train: [{ops: 3, count: 16000}]
    val: [{ops: 3, count: 500}]
    test: [{ops: 3, count: 1000}]
    ood: [{ops: 3, count: 1000, with_pairs: ["*+"], without_pairs: []}]
