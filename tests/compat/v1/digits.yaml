# Positions by digit, and a model that takes no training steps.
data:
  task: digits
  digits: 1
  splits:
    train: [{count: 60}]
    val: [{count: 4}]
    test: [{count: 6}]
models:
  coupled: &small
    {arch: gpt, width: 8, heads: 2, layers: 1, feedforward: 8, max_positions: 12, positions: coupled, format: coupled}
  abacus: {<<: *small, positions: abacus, format: abacus}
  completion: {arch: matrix-completion, size: 10, train: {epochs: 0}}
train: {epochs: 3, epoch_steps: 3, batch_size: 8, lr: 1e-2, warmup_steps: 2}
seeds: [0]
