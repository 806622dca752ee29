name: model-size-small
description: The study `model-size` with small models and a short recipe; not a replication.
cost: 5 runs, about 30 core-minutes (an estimate)
extends: lee-small
models:
  reverse: null
  narrow: &narrow {arch: gpt, width: 48, heads: 3, layers: 3, dropout: 0, positions: learned, format: spaced}
  wide: {<<: *narrow, width: 96}
  distilgpt2-pretrained: &pretrained
    arch: pretrained
    model: distilbert/distilgpt2
    format: spaced
    train: {epochs: 2, epoch_steps: 150, batch_size: 16, optimizer: adamw, lr: 3e-4, warmup_steps: 20}
  distilgpt2-random: {<<: *pretrained, weights: random}
  distilgpt2-prompted: {<<: *pretrained, decoder: {shots: 3}, train: {epochs: 0}}
seeds: [0]
