name: stream-small
description: The study `stream` with small models; not a replication. Not every model fits.
cost: 12 runs, about 20 core-minutes
extends: lee-small
models:
  reverse: null
  stream: &stream
    arch: gpt
    width: 48
    heads: 3
    layers: 3
    feedforward: 96
    dropout: 0
    positions: learned
    train: {windows: 32, loss: all, batch_size: 26}  # about as many tokens a step as 64 examples have
  stream-wrapped: {<<: *stream, format: wrapped}
  separate: {<<: *stream, train: {loss: all}}
  separate-answer: {<<: *stream, train: {}}
