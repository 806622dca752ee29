# After Csordás et al.'s arithmetic task, with its limit of 50 tokens (12 operators). They validate at depth 6; we stay
# within the training depths. The end-to-end models are far smaller than theirs, and see far fewer rows.
name: modular
description: Sums and products mod 10. Train to depth 5, test at depths 7 and 8; not a replication.
cost: 21 runs, about an hour of one core (an estimate)
data:
  task: expressions
  operands: [0, 9]
  operators: "+*"
  modulus: 10
  commuted_overlap: true
  splits:
    train:
      - {ops: 1, depth: 1, count: 150}
      - {ops: 2, depth: 2, count: 1850}
      - {ops: 3, depth: 2, count: 1000}
      - {ops: 3, depth: 3, count: 3000}
      - {ops: 4, depth: 3, count: 2000}
      - {ops: 5, depth: 3, count: 2000}
      - {ops: 4, depth: 4, count: 1000}
      - {ops: 6, depth: 4, count: 2000}
      - {ops: 8, depth: 4, count: 2000}
      - {ops: 5, depth: 5, count: 1000}
      - {ops: 7, depth: 5, count: 2000}
      - {ops: 9, depth: 5, count: 2000}
    val: [{ops: 5, depth: 3, count: 200}, {ops: 6, depth: 4, count: 200}, {ops: 7, depth: 5, count: 200}]
    test: [{ops: 5, depth: 3, count: 300}, {ops: 6, depth: 4, count: 300}, {ops: 7, depth: 5, count: 300}]
    ood_depth7: [{ops: 8, depth: 7, count: 500}, {ops: 12, depth: 7, count: 500}]
    ood_depth8: [{ops: 9, depth: 8, count: 500}, {ops: 12, depth: 8, count: 500}]
# The two tree models train only on the first 6,000 rows, which have 1-3 operators. They learn far faster from those.
models:
  rewriting:
    arch: rewriter
    selector: window
    solver: columns
    width: 48
    format: rewriting
    decoder: rewriting
    train: {epochs: 6, lr: 2e-2, betas: [0.9, 0.98], warmup_steps: 100, batches: shuffled, select: last}
  tree:
    arch: tree
    cell: gated
    train: {rows: 6000, epochs: 4, epoch_steps: 600, batches: shuffled, weight_decay: 0.01, select: last, watched_rows: 0}
  beam-tree:
    arch: beam-tree
    format: unspaced
    train: {rows: 6000, epochs: 4, epoch_steps: 500, hold: 0.5, weight_decay: 0.01, select: last, watched_rows: 0}
  lstm: {arch: lstm, embedding: 32, hidden: 64, dropout: 0, source_width: null, attention: false, train: {lr: 1e-2}}
  transformer:
    arch: transformer
    width: 32
    heads: 2
    layers: 2
    decoder_layers: 1
    feedforward: 64
    dropout: 0
    embedding_scale: 1
    positions: t5
    norm: post
    train: {epochs: 8, optimizer: muon, lr: 1e-2}
  stack-rnn: {arch: stack-rnn, hidden: 64, train: {epochs: 8}}
  ndr:
    arch: ndr
    width: 32
    heads: 2
    steps: 12
    feedforward: 64
    dropout: 0
    end_tokens: true
    head: linear
    attention_bias: queries
    init: xavier
    format: unspaced
    train: {epochs: 4, optimizer: muon, lr: 1e-2}
train:
  epochs: 10
  lr: 3e-3
  batches: by-length
  warmup_steps: 200
  weight_decay: 0.1
  clip: 1
  scored_rows: 2000
  subset: first
  tie_break: first
seeds: [0, 1, 2]
