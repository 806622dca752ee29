# Each test is `test` with one thing changed, in steps. The data's hashes are pinned: change nothing under `data:`.
name: battery-hard
description: The battery's factors out to 30 operators, depth 10 and six-digit operands, for models that are not trained on it.
cost: no training; 4,500 rows to score
data:
  task: expressions
  operands: [1, 12]
  max_result: 999
  max_intermediate: 999
  trivial_steps: false
  splits:
    train: [{ops: 10, depth: 5, count: 32}]  # only for few-shot examples
    test: [{ops: 10, depth: 5, count: 250}]
    ops5: [{ops: 5, depth: 5, count: 250}]
    ops15: [{ops: 15, depth: 5, count: 250}]
    ops20: [{ops: 20, depth: 5, count: 250}]
    ops30: [{ops: 30, depth: 5, count: 250}]
    depth4: [{ops: 10, depth: 4, count: 250}]
    depth7: [{ops: 10, depth: 7, count: 250}]
    depth10: [{ops: 10, depth: 10, count: 250}]
    # These two are `depth10` with one shape.
    chain_left: [{ops: 10, shape: chain-left, count: 250}]
    chain_right: [{ops: 10, shape: chain-right, count: 250}]
    # Every value may have twice the operands' digits, so that a product fits.
    digits2: [{ops: 10, depth: 5, count: 250, operands: [2, 99], with_operand_above: 9, max_result: 9999, max_intermediate: null}]
    digits4:
      - {ops: 10, depth: 5, count: 250, operands: [2, 9999], with_operand_above: 999, max_result: 99999999, max_intermediate: null}
    digits6:
      - {ops: 10, depth: 5, count: 250, operands: [2, 999999], with_operand_above: 99999, max_result: 999999999999, max_intermediate: null}
    no_pairs: [{ops: 10, depth: 5, count: 250, without_pairs: ["*+", "-*"]}]
    # These two are `no_pairs` with one of its pairs.
    sum_in_product: [{ops: 10, depth: 5, count: 250, with_pairs: ["*+"], without_pairs: ["-*"]}]
    product_in_difference: [{ops: 10, depth: 5, count: 250, with_pairs: ["-*"], without_pairs: ["*+"]}]
    commutativity: [{ops: 10, depth: 5, count: 500, swapped_pairs: true}]
seeds: [0]
diagnostics: [profile, commutativity]
