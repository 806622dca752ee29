# The battery's page says how each learning rate was chosen.
name: battery-reference
description: The battery's baselines, at one size and with the same steps. Their results come with compgen.
cost: 18 runs, about 3 core-hours
extends: battery
example_models: true
models:
  lstm: {arch: lstm, embedding: 32, hidden: 64, dropout: 0, attention: false, train: {lr: 2e-2}}
  transformer: {arch: transformer, width: 64, layers: 3, decoder_layers: 1, feedforward: 128, positions: rope}
  attention: {arch: causal, mixer: attention, layers: 3}
  mamba2: {arch: causal, mixer: {name: mamba2, expand: 1}, heads: 8, layers: 4, train: {weight_decay: 0.02}}
  gated-deltanet: {arch: causal, mixer: gated-deltanet, layers: 3}
  tree: {arch: tree, parse: learned, cell: gated, train: {lr: 1e-2}}
parameters: 100000
train: {batch_size: 128, optimizer: muon, lr: 5e-3, schedule: linear, warmup_steps: 100}
seeds: [0, 1, 2]
style:
  models: {attention: Causal attention, mamba2: Mamba-2, gated-deltanet: Gated DeltaNet}
