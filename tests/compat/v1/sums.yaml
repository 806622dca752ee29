# The models of column addition, with the diagnostics that go with them.
data:
  task: carries
  digits: 3
  splits:
    train: [{count: 24}]
    val: [{count: 4}]
    add_C4: [{count: 6}]
models:
  microgpt: {arch: microgpt, width: 8, heads: 2, feedforward: 8, positions: significance}
  sorl: {arch: sorl, width: 8, layers: 1, feedforward: 8, abstractions: 3, candidates: 2}
format: fixed-width
decoder: fixed-width
train: {epochs: 3, epoch_steps: 3, batch_size: 8, lr: 1e-2, warmup_steps: 2}
diagnostics: [ladder, subtasks]
seeds: [0]
