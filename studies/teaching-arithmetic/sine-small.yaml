name: sine-small
description: The study `sine` with small models; not a replication. Not every model fits.
cost: 18 runs, about 45 core-minutes
extends: lee-small
data:
  operation: sin
  splits:
    train: [{count: 10000, sampling: uniform}]
models:
  reverse: &line
    {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: learned, format: reverse}
  plain: &plain {<<: *line, format: plain}
  detailed: &detailed {<<: *line, max_positions: 384, format: detailed, train: {epoch_steps: 1600, batch_size: 8}}
  plain-exact: {<<: *plain, scorer: {within: 0}, train: {start_from: plain, epochs: 0}}
  plain-loose: {<<: *plain, scorer: {within: 5e-3}, train: {start_from: plain, epochs: 0}}
  detailed-loose: {<<: *detailed, scorer: {within: 5e-3}, train: {start_from: detailed, epochs: 0}}
scorer: {name: tolerance, within: 5e-4}
