# Jamanjyothi and Kasztelnik's Study 1: their data, models and recipe.
name: study1
description: Train on 2-3 operators and test on 4-7, at the published scale.
cost: 6 runs, about 12 core-hours (an estimate)
data: {task: published, study: study1}
models:
  lstm: {arch: lstm, train: {lr: 1e-3}}
  transformer: {arch: transformer, train: {lr: 3e-4}}
train:
  epochs: 200
  horizon: 200  # stated, so that fewer epochs cut the schedule short rather than change it
  patience: 50
  batch_size: 64
  warmup_steps: 400
  min_lr: 1e-5
seeds: [0, 1, 2]
