# study1-small with one seed, and a rewriter. That comes first, as it takes as long as the other two together.
name: quick
description: Do a small LSTM, Transformer and rewriter trained on 2-3 operators manage 4-7? One seed; not a replication.
cost: 3 runs, about 6 minutes on 2 cores
data: {task: published, study: study1}
models:
  rewriting:
    arch: rewriter
    format: rewriting
    decoder: rewriting
    train: {epochs: 12, lr: 5e-3, batches: shuffled, warmup_steps: 200, betas: [0.9, 0.98], select: last}
  lstm: {arch: lstm, embedding: 32, hidden: 128, dropout: 0, source_width: null, train: {lr: 6e-3}}
  transformer: {arch: transformer, width: 64, heads: 4, layers: 2, dropout: 0, embedding_scale: 1, train: {lr: 3e-3}}
train: {epochs: 28, batches: by-length, warmup_steps: 400, weight_decay: 0.1, clip: 1}
seeds: [0]
