name: text-mix-small
description: The study `text-mix` with small models; not a replication. Not every model fits.
cost: 24 runs, about 45 core-minutes
extends: lee-small
data: {text: stand-in}
models:
  reverse: null
  mixed: &model
    arch: gpt
    width: 48
    heads: 3
    layers: 3
    feedforward: 96
    dropout: 0
    positions: rope
    train: {text: true}
  mixed-few-sums: {<<: *model, train: {text: true, rows: 1000}}
  sums-only: {<<: *model, train: {}}
  mixed-1-shot:
    {<<: *model, decoder: {shots: 1}, train: {start_from: mixed, epochs: 0}}
  mixed-3-wrong-shots:
    {<<: *model, decoder: {shots: 3, wrong_shots: true}, train: {start_from: mixed, epochs: 0}}
  mixed-short-text:
    {<<: *model, decoder: {text_characters: 20}, train: {start_from: mixed, epochs: 0}}
  mixed-text-with-numbers:
    {<<: *model, decoder: {preamble: "Act 3, scene 14: enter 250 soldiers.\n"}, train: {start_from: mixed, epochs: 0}}
  sums-only-short-text:
    {<<: *model, decoder: {text_characters: 20}, train: {start_from: sums-only, epochs: 0}}
train: {epoch_steps: 2000, batch_size: 16, windows: 64, loss: all, subset: first}
