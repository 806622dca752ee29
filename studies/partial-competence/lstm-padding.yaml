name: lstm-padding
description: Does the LSTM's padding buy accuracy, and do thinking steps buy the same?
cost: 12 runs, about 12 core-hours (an estimate)
extends: study1
models: {transformer: null}
sweep:
  models.lstm.source_width: [64, null]
  models.lstm.thinking_steps: [0, 16]
