name: model-size-small
description: The study `model-size` with small models; not a replication. Not every model fits.
cost: 7 runs, about 23 core-minutes
extends: lee-small
models:
  reverse: null
  narrow: &narrow {arch: gpt, width: 48, heads: 3, layers: 3, dropout: 0, positions: learned, format: spaced}
  wide: {<<: *narrow, width: 96}
  # On all 10,000 rows there is little room for a larger model to gain.
  narrow-2000: {<<: *narrow, train: {rows: 2000}}
  wide-2000: {<<: *narrow, width: 96, train: {rows: 2000}}
  distilgpt2-pretrained: &pretrained
    arch: pretrained
    model: distilbert/distilgpt2
    format: spaced
    train:
      {epochs: 1, epoch_steps: 100, batch_size: 16, optimizer: adamw, lr: 3e-4, warmup_steps: 20, scored_rows: 100, watched_rows: 0}
  distilgpt2-random: {<<: *pretrained, weights: random}
  distilgpt2-prompted:
    {<<: *pretrained, extract: format, natural_boundary: false, decoder: {shots: 3}, train: {epochs: 0, scored_rows: 1}}
train: {subset: first}
seeds: [0]
