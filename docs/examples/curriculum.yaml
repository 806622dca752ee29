# Short expressions first, beside as many steps with no curriculum. These sizes only show that the parts work.
plugins: [depth_gru.py]
data:
  task: expressions
  operands: [1, 9]
  splits:
    train: [{ops: 3, count: 300}]
    train_short: [{ops: 1, count: 100}, {ops: 2, count: 200}]
    val: [{ops: 3, count: 60}]
    test: [{ops: 3, count: 60}]
    far: [{ops: 5, count: 60}]
models:
  short: {arch: depth-gru, train: {split: train_short, select: last}}
  curriculum: {arch: depth-gru, train: {start_from: short}}
  direct: {arch: depth-gru, train: {epochs: 6}}
  no-depth-loss: {arch: depth-gru, depth_weight: 0, train: {epochs: 6}}
train: {epochs: 3, lr: 1e-2, warmup_steps: 5}
seeds: [0]
hidden_models: [short]
comparisons:
  - {model: curriculum, against: direct, splits: [far]}
  - {model: direct, against: no-depth-loss, splits: [far]}
figures:
  depth_loss: {x: epoch, y: loss_depth}
