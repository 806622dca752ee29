# Every test is `test` with one thing changed. The data's hashes are pinned: change nothing under `data:`.
name: battery
description: A profile of each model on the standard tests, from one training set of arithmetic expressions.
cost: 3 runs, about 8 minutes on 2 cores
data:
  task: expressions
  operands: [1, 12]
  max_result: 50
  max_intermediate: 50
  answer_digits: [1, 2]
  trivial_steps: false
  commuted_overlap: false
  without_pairs: ["*+", "-*"]
  without_shapes: &held_out ["((1 + (2 + 3)) + (4 + 5))"]
  splits:
    train:
      # Single operations cover every value that a step can meet, as localism needs.
      - {ops: 1, operators: "+-", operands: [-20, 20], answer_digits: null, count: 2000}
      - {ops: 1, operators: "+-", operands: [-50, 50], answer_digits: null, count: 3200}
      - {ops: 1, operators: "*", operands: [-50, 50], answer_digits: null, count: 400}
      - {ops: 1, operators: "/", operands: [-50, 50], answer_digits: null, count: 400}
      - {ops: 2, count: 4000, mix: {"+": 2, "-": 2, "*": 2, "/": 1}}  # few such rows have a division
      - {ops: 3, count: 10000}
      - {ops: 4, depth: 3, count: 30000}
    val: [{ops: 4, depth: 3, count: 1000}]
    test: [{ops: 4, depth: 3, count: 1000}]
    length: [{ops: 5, depth: 3, count: 334}, {ops: 6, depth: 3, count: 334}, {ops: 7, depth: 3, count: 332}]
    depth: [{ops: 4, depth: 4, count: 1000}]
    shape: [{ops: 4, depth: 3, count: 1000, with_shapes: *held_out, without_shapes: []}]
    operands:
      - ops: 4
        depth: 3
        count: 1000
        operands: [1, 99]
        max_intermediate: 99
        with_operand_above: 50
        mix: {"+": 2, "-": 2, "*": 1, "/": 2}  # few products of such operands are below 100
    sum_in_product:
      - {ops: 4, depth: 3, count: 1000, with_pairs: ["*+"], without_pairs: ["-*"], mix: {"+": 3, "-": 2, "*": 3, "/": 2}}
    product_in_difference:
      - {ops: 4, depth: 3, count: 1000, with_pairs: ["-*"], without_pairs: ["*+"], mix: {"+": 1, "-": 2, "*": 2, "/": 1}}
    commutativity: [{ops: 4, depth: 3, count: 2000, swapped_pairs: true}]
    # The control for `operands`: larger than any in a training row of several operators, but no step is new.
    operands_trained: [{ops: 4, depth: 3, count: 1000, operands: [1, 50], with_operand_above: 12, trained_steps: true}]
example_models: true  # a study that extends this one trains only the models that it lists
models:
  # These two are as in battery-reference.
  transformer:
    arch: transformer
    width: 48
    layers: 3
    decoder_layers: 1
    feedforward: 126
    positions: rope
    train: &reference {batch_size: 128, optimizer: muon, lr: 5e-3, schedule: linear, warmup_steps: 100}
  lstm: {arch: lstm, embedding: 27, hidden: 54, dropout: 0, attention: false, train: {<<: *reference, lr: 2e-2}}
  rewriting:
    arch: rewriter
    selector: lstm
    solver: gpt
    width: 48
    heads: 3
    layers: 2
    feedforward: 96
    format: {name: rewriting, working: false}  # working has brackets of its own, deeper than the training rows'
    decoder: rewriting
    train: {epochs: 4, epoch_steps: 750, optimizer: muon, lr: 1e-2, select: last}
train:
  epochs: 20
  warmup_steps: 200
  betas: [0.9, 0.98]
  weight_decay: 0.1
  clip: 1
seeds: [0]
diagnostics: [profile, localism, commutativity]
style:
  split_order: [test, length, depth, shape, operands, operands_trained]
  splits:
    test: In distribution
    length: More operators
    depth: More depth
    shape: Unseen shape
    operands: Larger operands
    operands_trained: Larger operands, trained steps
    sum_in_product: Sum in a product
    product_in_difference: Product in a difference
    commutativity: Swapped pairs
