# After Shintani; README.md says which details are ours.
# Each `adds` brings its own volume-matched control.
# Steps and batch size were chosen by the fit to the training rows alone.
name: ladder
description: Where does a tiny GPT that knows every two-digit sum fail on three digits, and which data repairs each failure?
cost: 115 runs, about 45 core-minutes
data: {task: ladder}
models:
  1-absolute: &small {arch: microgpt}
  1-coupled: {<<: *small, positions: significance}
  1-symmetric: {<<: *small, positions: symmetric}
  1-mixed: {<<: *small, train: {adds: train_mixed}}
  2-probe: {<<: *small, train: {packs: [train_mixed], adds: train_probe}}
  3-small-highonly: {<<: *small, train: {packs: &probed [train_mixed, train_probe], adds: train_highonly}}
  3-small-tail: {<<: *small, train: {packs: *probed, adds: train_tail}}
  3-small-tailhigh: {<<: *small, train: {packs: *probed, adds: train_tailhigh}}
  3-bridge-highonly: &bridge {arch: microgpt, layers: 2, width: 32, train: {packs: *probed, adds: train_highonly, lr: 3e-3}}
  3-bridge-tail: {<<: *bridge, train: {packs: *probed, adds: train_tail, lr: 3e-3}}
  3-bridge-tailhigh: {<<: *bridge, train: {packs: *probed, adds: train_tailhigh, lr: 3e-3}}
  4-start: &last
    <<: *bridge
    seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    train: {packs: &recomposed [train_mixed, train_probe, train_tailhigh], lr: 3e-3}
  4-tenspolarity: {<<: *last, train: {packs: *recomposed, adds: train_tenspolarity, lr: 3e-3}}
  4-tensblind: {<<: *last, train: {packs: *recomposed, adds: train_tensblind, lr: 3e-3}}
format: {name: fixed-width, begin: true}
decoder: fixed-width
train:
  epochs: 8
  epoch_steps: 1000
  batch_size: 32
  lr: 1e-2
  warmup_steps: 0
  schedule: linear
  betas: [0.85, 0.99]
  select: last
  scored_rows: 1000
  watched_rows: 0
  stack: true
  weight_decay: 0
  clip: null
diagnostics: [ladder]
fit_threshold: 0.99
seeds: [0, 1, 2, 3, 4]
