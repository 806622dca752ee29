name: rewriting-fresh
description: Rewriting, trained on fresh expressions of 2-3 operators; scored on Study 1's splits, and out to 50 operators.
cost: 3 runs, about 3 core-minutes each
extends: rewriting
data:
  task: expressions
  min_divisor: 1  # as the published rows have, though ours have real divisors too
  published: [study1/test, study1/ood_ops4, study1/ood_ops5, study1/ood_ops6, study1/ood_ops7]
  commuted_overlap: true
  splits:
    train: [{ops: 2, count: 4000}, {ops: 3, shape: balanced, count: 10000}, {ops: 3, depth: 3, count: 10000}]
    val: [{ops: 2, count: 300}, {ops: 3, count: 700}]
    ood_ops15: [{ops: 15, depth: 4, count: 500}]
    ood_ops31: [{ops: 31, depth: 8, count: 500}]
    ood_ops50: [{ops: 50, depth: 12, count: 500}]
  extra_splits:
    ood_division:
      - ops: 7
        count: 500
        operands: [2, 999]
        mix: {"+": 2, "-": 2, "*": 2, "/": 3}
        trivial_steps: false
        max_result: 99999
    ood_right: [{ops: 7, shape: chain-right, count: 500}]
    ood_operands: [{ops: 3, count: 500, operands: [100, 999], min_divisor: 2, max_result: 1000000000}]
train: {fresh: true, epochs: 4, fresh_overlap: true}
