name: joint-small
description: The study `joint` with a small model; not a replication. Its model is underfit.
cost: 9 runs, about 1 core-hour
extends: lee-small
data:
  splits:
    train:
      - {operation: add, count: 3000, sampling: balanced}
      - {operation: sub, count: 3000, sampling: balanced}
      - {operation: mul, digits: 2, count: 3000, sampling: balanced-digits}
      - {operation: sin, count: 3000}
      - {operation: sqrt, count: 3000}
    val:
      - {operation: add, count: 40}
      - {operation: sub, count: 40}
      - {operation: mul, digits: 2, count: 40}
      - {operation: sin, count: 40}
      - {operation: sqrt, count: 40}
    test:
      - {operation: add, count: 200}
      - {operation: sub, count: 200}
      - {operation: mul, digits: 2, count: 200}
      - {operation: sin, count: 200}
      - {operation: sqrt, count: 200}
models:
  reverse: null
  plain: &plain {arch: causal, width: 96, heads: 4, layers: 3, feedforward: 128}
  plain-after-a-sum: {<<: *plain, decoder: {shots: 1, shots_of: "+"}, train: {start_from: plain, epochs: 0}}
  plain-after-a-sine: {<<: *plain, decoder: {shots: 1, shots_of: sin}, train: {start_from: plain, epochs: 0}}
scorer: tolerance
train: {epoch_steps: 2000, batch_size: 20, windows: 64, loss: all, schedule: linear}
