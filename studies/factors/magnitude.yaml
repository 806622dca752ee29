# Larger operands bring larger intermediate values, and reach small answers with fewer patterns of signs.
# Training rows have intermediate values in 60-78, which a model with step labels sees as operands.
name: magnitude
description: The operands move and the size of the answers does not. Train on 10-39, test on 60-89.
cost: 9 runs, about 20 core-minutes
extends: depth
data:
  operands: [10, 39]
  operators: "+-"  # a product of such operands cannot stay the same size
  max_result: 40
  max_intermediate: 199
  splits:
    train: [{ops: 3, shape: balanced, count: 16000}]
    val: [{ops: 3, shape: balanced, count: 500}]
    test: [{ops: 3, shape: balanced, count: 1000}]
    ood: [{ops: 3, shape: balanced, count: 1000, operands: [60, 89]}]
