name: joint
description: One model for all five operations, with and without a solved example before the prompt.
cost: 12 runs, for a GPU
extends: lee
data:
  splits:
    train:
      - {operation: add, count: 10000, sampling: balanced}
      - {operation: sub, count: 10000, sampling: balanced}
      - {operation: mul, digits: 2, count: 3000, sampling: balanced-digits}
      - {operation: sin, count: 10000}
      - {operation: sqrt, count: 10000}
    val:
      - {operation: add, count: 200}
      - {operation: sub, count: 200}
      - {operation: mul, digits: 2, count: 200}
      - {operation: sin, count: 200}
      - {operation: sqrt, count: 200}
    test:
      - {operation: add, count: 2000}
      - {operation: sub, count: 2000}
      - {operation: mul, digits: 2, count: 2000}
      - {operation: sin, count: 2000}
      - {operation: sqrt, count: 2000}
models:
  reverse: null
  plain: &plain {arch: nanogpt, max_positions: 1024}
  detailed: {<<: *plain, format: detailed}
  plain-after-a-sum: {<<: *plain, decoder: {shots: 1, shots_of: "+"}, train: {start_from: plain, epochs: 0}}
  plain-after-a-sine: {<<: *plain, decoder: {shots: 1, shots_of: sin}, train: {start_from: plain, epochs: 0}}
scorer: tolerance
train: {epoch_steps: 5000, batch_size: 16, windows: 1024}
