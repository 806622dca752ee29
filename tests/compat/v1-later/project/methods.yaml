# Fresh rows beside an extra split, the later architectures, and a sweep that leaves the models unresolved.
data:
  task: expressions
  operands: [1, 9]
  splits:
    train: [{ops: 1, count: 24}]
    val: [{ops: 1, count: 4}]
    test: [{ops: 2, count: 4}]
  extra_splits: {more: [{ops: 1, count: 8}]}
models:
  fresh: {arch: lstm, embedding: 4, hidden: 4, train: {fresh: true}}
  transformer: {arch: transformer, width: 8, heads: 2, layers: 1, feedforward: 8}
  ndr: {arch: ndr, width: 8, heads: 2, steps: 2, feedforward: 8}
  tree: {arch: tree, cell: gated, hidden: 8}
  rewriter: {arch: rewriter, selector: window, solver: columns, width: 8, format: rewriting, decoder: rewriting}
sweep: {models.transformer.dropout: [0, 0.1]}
train: {epochs: 3, epoch_steps: 3, batch_size: 8, lr: 1e-2, warmup_steps: 2}
seeds: [0]
