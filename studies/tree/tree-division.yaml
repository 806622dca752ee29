# Settings were chosen on val, and on generated rows of 14 operators that are in no split.
name: tree-division
description: The tree model with a learned parse, on rows with real division. Can it do divisions that it never trained on?
cost: 3 runs, about 10 core-minutes each
extends: tree-learned
data:
  task: expressions
  splits:
    train:
      - {ops: 2, count: 10000}
      - {ops: 3, count: 60000, mix: &more_division {"+": 1, "-": 2, "*": 3, "/": 3}}
      - {ops: 5, count: 130000, mix: *more_division}
    val: [{ops: 3, count: 500}, {ops: 5, count: 500}]
    test: [{ops: 3, count: 500}, {ops: 5, count: 500}]
    new_divisions: [{ops: 3, count: 250, with_untrained: "/"}, {ops: 5, count: 250, with_untrained: "/"}]
    ood_ops15: [{ops: 15, count: 500}]
models:
  tree: {top_down: true, rank: 16}
train: {epochs: 7, lr: 6e-3, weight_decay: 0.2, scored_rows: 2000}
