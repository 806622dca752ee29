name: sine
description: A sine to four places, at once or by iteration, scored at three tolerances.
cost: 18 runs, for a GPU
extends: lee
data:
  operation: sin
  splits:
    train: [{count: 10000, sampling: uniform}]
models:
  reverse: &line {arch: nanogpt, format: reverse}
  plain: &plain {<<: *line, format: plain}
  detailed: &detailed
    arch: nanogpt
    max_positions: 1024
    format: detailed
    train: {epoch_steps: 2500, batch_size: 16, windows: 1024, warmup_steps: 0}
  plain-exact: {<<: *plain, scorer: {within: 0}, train: {start_from: plain, epochs: 0}}
  plain-loose: {<<: *plain, scorer: {within: 5e-3}, train: {start_from: plain, epochs: 0}}
  detailed-loose: {<<: *detailed, scorer: {within: 5e-3}, train: {start_from: detailed, epochs: 0, windows: 1024}}
scorer: {name: tolerance, within: 5e-4}
