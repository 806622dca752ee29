# The task is easy on purpose, so that a small Transformer fits it and only length is left to test.
# Settings were chosen on train and val alone.
name: length-methods
description: Do randomized positions, FIRE or more loops take a Transformer from chains of 1-6 operators mod 3 to 12?
cost: 15 runs, about a core-minute each
data:
  task: expressions
  operands: [1, 9]
  operators: "+-"
  modulus: 3
  splits:
    train:
      - {ops: 1, count: 150}
      - {ops: 2, shape: chain-left, count: 1350}
      - {ops: 3, shape: chain-left, count: 2500}
      - {ops: 4, shape: chain-left, count: 2500}
    val: [{ops: 3, shape: chain-left, count: 200}, {ops: 4, shape: chain-left, count: 200}]
    test: [{ops: 3, shape: chain-left, count: 500}, {ops: 4, shape: chain-left, count: 500}]
    ood_ops5: [{ops: 5, shape: chain-left, count: 500}]
    ood_ops6: [{ops: 6, shape: chain-left, count: 500}]
    ood_ops8: [{ops: 8, shape: chain-left, count: 500}]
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
  looped: &looped {<<: *small, positions: fire, layers: 1, window: 4, loops: 6, input_injection: true, progressive_loss: 0.5}
  more-loops: {<<: *looped, test_loops: 12, train: {start_from: looped, epochs: 0}}
train: {epochs: 12, batches: by-length, optimizer: muon, lr: 1e-2, clip: 1, select: last, scored_rows: 2000}
seeds: [0, 1, 2]
