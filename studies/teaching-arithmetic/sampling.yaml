name: sampling
description: Uniform pairs against sets balanced by digits, by carries or by both; with and without padding.
cost: 48 runs, for a GPU
extends: lee
models:
  reverse: &line {arch: nanogpt, format: reverse}
  plain: {<<: *line, format: plain}
  wrapped: {<<: *line, format: wrapped}
  padded: {<<: *line, format: padded}
sweep:
  data.splits.train.0.sampling: [uniform, balanced-digits, balanced-carries, balanced]
