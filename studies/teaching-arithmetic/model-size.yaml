name: model-size
description: NanoGPT against a model of GPT-2's size, with characters, with GPT-2's tokens, and pretrained.
cost: 84 runs, for a GPU
extends: lee
models:
  reverse: null
  nanogpt: {arch: nanogpt}
  gpt2-characters:
    arch: nanogpt
    width: 768
    heads: 12
    layers: 12
    max_positions: 1024
    train: &large {batch_size: 40, windows: 1024}
  gpt2-random: &random {arch: pretrained, model: openai-community/gpt2, weights: random, train: *large}
  gpt2-random-spaced: {<<: *random, format: spaced}
  gpt2-pretrained: &pretrained {<<: *random, weights: pretrained, train: {<<: *large, lr: 1e-4, min_lr: 1e-5}}
  gpt2-pretrained-spaced: {<<: *pretrained, format: spaced}
  gpt2-prompted: {<<: *pretrained, decoder: {shots: 3}, train: {epochs: 0}}
train: {subset: first}
sweep:
  train.rows: [1000, 2000, 5000, 10000]
