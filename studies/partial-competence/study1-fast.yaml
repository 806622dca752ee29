# Settings were chosen on the validation split alone.
name: study1-fast
description: Study 1 with a far smaller LSTM, which stops just short of fitting its training rows; not a replication.
cost: 3 runs, about 80 seconds of one core each
extends: study1-small
models:
  lstm: {hidden: 64}
  transformer: null
train: {epochs: 30, lr: 1e-2, warmup_steps: 300}
