name: data-size-small
description: The study `data-size` with small models; not a replication. Its 2,000-3,000 steps fit no model at any size, so it shows only what they reach.
cost: 18 runs, about 20 core-minutes
extends: positions-small
data:
  task: expressions
  splits:
    train: [{ops: 3, count: 32000}]
    val: [{ops: 3, count: 1000}]
    test: [{ops: 3, count: 1000}]
    ood: [{ops: 4, count: 1000}]
models:
  sinusoidal: null
  learned: null
  alibi: null
  nope: null
  lstm:
    {arch: lstm, embedding: 32, hidden: 64, dropout: 0, source_width: null, train: {optimizer: adamw, lr: 1e-2, epochs: 12}}
sweep:
  train.rows: [2000, 8000, 32000]
