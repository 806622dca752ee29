name: data-size-small
description: The study `data-size` with small models; not a replication. Not every model fits.
cost: 18 runs, about 78 core-minutes
extends: positions-small
data:
  task: expressions
  commuted_overlap: true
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
    arch: lstm
    embedding: 32
    hidden: 128
    dropout: 0
    source_width: null
    attention: false
    train: {optimizer: adamw, lr: 6e-3}
train: {subset: first}
sweep:
  train.rows: [2000, 8000, 32000]
