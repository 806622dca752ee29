name: stream-small
description: The study `stream` with small models; not a replication.
cost: 15 runs, about 20 core-minutes
extends: lee-small
models:
  reverse: null
  stream: &stream
    arch: causal
    width: 48
    heads: 3
    layers: 3
    feedforward: 64
    train: {windows: 32, loss: all, batch_size: 26}  # about as many tokens a step as 64 examples have
  stream-1-shot: {<<: *stream, decoder: {shots: 1}, train: {windows: 32, loss: all, start_from: stream, epochs: 0}}
  stream-wrapped: {<<: *stream, format: wrapped}
  separate: {<<: *stream, train: {loss: all}}
  separate-answer: {<<: *stream, train: {}}
train: {schedule: linear}
