# Every architecture that needs no download, with each kind of weight that a position scheme can hold.
data:
  task: expressions
  operands: [1, 9]
  splits:
    train: [{ops: 1, count: 24}]
    val: [{ops: 1, count: 4}]
    test: [{ops: 2, count: 4}]
models:
  lstm: {arch: lstm, embedding: 4, hidden: 4, attention: true}
  transformer: &small {arch: transformer, width: 8, heads: 2, layers: 1, feedforward: 8}
  biases: {<<: *small, positions: t5, decoder_positions: fire}
  stacked: {<<: *small, positions: learned, max_positions: 20, train: {stack: true}}
  gpt: {<<: *small, arch: gpt, positions: randomized, max_positions: 40, position_range: 64, train: {optimizer: muon}}
  nanogpt: {<<: *small, arch: nanogpt, max_positions: 40}
  ndr: {arch: ndr, width: 8, heads: 2, steps: 2, feedforward: 8}
  stack-rnn: {arch: stack-rnn, embedding: 4, hidden: 8, cell: 2}
  rewriter: {<<: *small, arch: rewriter, selector_hidden: 4, format: rewriting, decoder: rewriting}
train: {epochs: 3, epoch_steps: 3, batch_size: 8, lr: 1e-2, warmup_steps: 2}
seeds: [0]
