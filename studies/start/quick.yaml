# The slowest model comes first, so that two cores finish together. Settings were chosen on train and val alone.
name: quick
description: What does extra supervision buy? Four small models train on 2-3 operators and meet 4-7. One seed.
cost: 4 runs, about 5 minutes on 2 cores
data: {task: published, study: study1}
models:
  transformer:
    arch: transformer
    width: 64
    heads: 4
    layers: 2
    decoder_layers: 1
    feedforward: 128
    dropout: 0
    embedding_scale: 1
    norm: pre
    positions: rope
    train: {epochs: 42, optimizer: muon, lr: 8e-3, warmup_steps: 200, betas: [0.9, 0.98], weight_decay: 0.05, select: last}
  lstm:
    arch: lstm
    embedding: 32
    hidden: 128
    dropout: 0
    source_width: null
    attention: false
    train: {lr: 6e-3, tie_break: first}
  tree:
    arch: tree
    parse: learned
    cell: columns
    train:
      epochs: 40
      batch_size: 128
      batches: shuffled
      lr: 1e-2
      warmup_steps: 100
      betas: [0.9, 0.98]
      weight_decay: 0.5
      tie_break: first
  rewriting:
    arch: rewriter
    selector: window
    solver: columns
    width: 48
    format: rewriting
    decoder: rewriting
    train:
      epochs: 6
      batch_size: 128
      batches: shuffled
      lr: 2e-2
      warmup_steps: 100
      betas: [0.9, 0.98]
      weight_decay: 0.05
      select: last
      scored_rows: 2000
      watched_rows: 0
train: {epochs: 28, batches: by-length, warmup_steps: 400, weight_decay: 0.1, clip: 1}
seeds: [0]
