name: lstm-padding-small
description: The study `lstm-padding` with a small LSTM; not a replication. `padded` and `thinking` do not fit in its 28 epochs, so it does not answer its question.
cost: 9 runs, about 43 core-minutes
extends: study1-small
models:
  padded: &small {arch: lstm, embedding: 32, hidden: 128, dropout: 0, source_width: 64, train: {lr: 6e-3}}
  thinking: {<<: *small, source_width: null, thinking_steps: 16}
  transformer: null
