# The task is easy on purpose, so that a small Transformer fits it and only length is left to test.
# Settings were chosen on train and val alone.
name: length-methods
description: Do randomized positions, FIRE or more loops take a Transformer from chains of 3-6 operators mod 2 to 12?
cost: 5 runs, about 3 core-minutes
data:
  task: expressions
  operands: [0, 1]
  operators: "+*"
  modulus: 2
  commuted_overlap: true
  splits:
    train:
      - {ops: 3, shape: chain-left, count: 100}
      - {ops: 4, shape: chain-left, count: 400}
      - {ops: 5, shape: chain-left, count: 1500}
      - {ops: 6, shape: chain-left, count: 2000}
    val: [{ops: 6, shape: chain-left, count: 300}]
    test: [{ops: 6, shape: chain-left, count: 500}]
    ood_ops9: [{ops: 9, shape: chain-left, count: 500}]
    ood_ops12: [{ops: 12, shape: chain-left, count: 500}]
format: unspaced
models:
  sinusoidal: &small
    arch: transformer
    width: 32
    heads: 2
    layers: 2
    decoder_layers: 1
    feedforward: 64
    dropout: 0
    norm: pre
    embedding_scale: 1
  randomized: {<<: *small, positions: randomized, position_range: 64, decoder_positions: none}
  fire: {<<: *small, positions: fire}
  looped: &looped {<<: *small, positions: fire, layers: 1, window: 6, loops: 4, input_injection: true, progressive_loss: 0.5}
  more-loops: {<<: *looped, test_loops: 8, train: {start_from: looped, epochs: 0}}
train:
  epochs: 14
  batches: by-length
  optimizer: muon
  lr: 1e-2
  clip: 1
  select: last
  scored_rows: 1000
  watched_rows: 0
  warmup_steps: 100
  weight_decay: 0
seeds: [0]
