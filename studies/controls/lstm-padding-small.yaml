name: lstm-padding-small
description: The study `lstm-padding` with a small LSTM and a short recipe; not a replication.
cost: 9 runs, about 20 core-minutes
extends: study1-fast
models:
  padded: &small {arch: lstm, embedding: 32, hidden: 64, dropout: 0, source_width: 64}
  thinking: {<<: *small, source_width: null, thinking_steps: 16}
