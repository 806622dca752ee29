name: operator-pairs
description: A pairing is new. Train with no sum directly inside a product, and test on rows that have one.
cost: 9 runs, about 20 core-minutes
extends: depth
data:
  operators: "+-*"
  mix: {"+": 2, "-": 1, "*": 2}  # which rows with the pair and without it can both reach
  without_pairs: ["*+"]
  splits:
    train: [{ops: 4, count: 16000}]
    val: [{ops: 4, count: 500}]
    test: [{ops: 4, count: 1000}]
    ood: [{ops: 4, count: 1000, with_pairs: ["*+"], without_pairs: []}]
