# Jamanjyothi and Kasztelnik's Study 1: their data, models and recipe.
name: study1
description: Train on 2-3 operators and test on 4-7, at the published scale.
cost: 6 runs, about 12 core-hours (an estimate)
data: {task: published, study: study1}
models:
  lstm:
    arch: lstm
    embedding: 128
    hidden: 256
    dropout: 0.2
    source_width: 64  # every prompt is padded to this length, and the padding is read too
    attention: false
    train: {lr: 1e-3}
  transformer:
    arch: transformer
    width: 256
    heads: 8
    layers: 3
    dropout: 0.1
    norm: post
    embedding_scale: null  # the square root of width
    train: {lr: 3e-4}
train:
  epochs: 200
  horizon: 200  # stated, so that fewer epochs cut the schedule short rather than change it
  patience: 50
  batch_size: 64
  warmup_steps: 400
  min_lr: 1e-5
  weight_decay: 0
  clip: null
  tie_break: first
seeds: [0, 1, 2]
