name: sampling-small
description: The study `sampling` with small models and a short recipe; not a replication.
cost: 48 runs, about 40 core-minutes
extends: lee-small
models:
  reverse: &line
    {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: learned, format: reverse}
  plain: {<<: *line, format: plain}
  wrapped: {<<: *line, format: wrapped}
  padded: {<<: *line, format: padded}
sweep:
  data.splits.train.0.sampling: [uniform, balanced-digits, balanced-carries, balanced]
