# Settings were chosen on val alone.
name: tree-fresh
description: The tree model, trained on 100,000 expressions of 2-3 operators with real division, and scored on more.
cost: 3 runs, about 5 core-minutes each
extends: tree
data:
  task: expressions
  commuted_overlap: true
  splits:
    train: [{ops: 2, count: 15000}, {ops: 3, count: 85000}]
    val: [{ops: 2, count: 300}, {ops: 3, count: 1700}]
    test: [{ops: 2, count: 300}, {ops: 3, count: 700}]
    ood_ops7: [{ops: 7, count: 1000}]
    ood_ops15: [{ops: 15, count: 500}]
    ood_right: [{ops: 7, shape: chain-right, count: 500}]
models:
  tree: {top_down: true}
train: {epochs: 10, lr: 3e-3, weight_decay: 0.2}
