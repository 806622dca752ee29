name: stream
description: Does plain's plateau come from training on windows cut from a stream?
cost: 12 runs, for a GPU
extends: lee
models:
  reverse: null
  stream: {arch: nanogpt}
  stream-wrapped: {arch: nanogpt, format: wrapped}
  separate: {arch: nanogpt, train: {windows: null, batch_size: 5000}}  # about as many tokens a step
  separate-answer: {arch: nanogpt, train: {windows: null, batch_size: 5000, loss: answer}}
