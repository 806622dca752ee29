# The other one-factor studies extend this one, and so share its models and recipe.
name: depth
description: Six operators; train at depth 4, and test at 5 and 6. `battery` has a cleaner test of depth.
cost: 9 runs, about 20 core-minutes
data:
  task: expressions
  operands: [1, 9]
  max_intermediate: 99
  answer_digits: [1, 2]
  commuted_overlap: true
  splits:
    train: [{ops: 6, depth: 4, count: 16000}]
    val: [{ops: 6, depth: 4, count: 500}]
    test: [{ops: 6, depth: 4, count: 1000}]
    ood: [{ops: 6, depth: 5, count: 1000}, {ops: 6, depth: 6, count: 1000}]
models:
  lstm: {arch: lstm, embedding: 32, hidden: 64, dropout: 0, source_width: null, attention: false}
  transformer:
    arch: transformer
    width: 32
    heads: 2
    layers: 2
    decoder_layers: 1
    feedforward: 64
    dropout: 0
    embedding_scale: 1
    norm: pre
    positions: rope
    train: {optimizer: muon}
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
    train: {epochs: 4, epoch_steps: 750, optimizer: muon, batches: shuffled, select: last}
train:
  epochs: 10
  lr: 1e-2
  batches: by-length
  warmup_steps: 200
  betas: [0.9, 0.98]
  weight_decay: 0.1
  clip: 1
  tie_break: first
seeds: [0, 1, 2]
