name: state-tracking
description: Which recurrent layers learn parity and cycle navigation at four times the trained length?
cost: 30 runs, about 5 minutes on 2 cores
extends: length-suite
data:
  splits:
    longest: [{length: 80, count: 500}]
sweep:
  data.kind: [parity, cycle]
models:
  lstm: {arch: causal, mixer: lstm, width: 32, layers: 1}
  attention: {arch: causal, mixer: attention, width: 32}
  mamba2: {arch: causal, mixer: mamba2, width: 32, layers: 1}
  gated-deltanet: {arch: causal, mixer: gated-deltanet, width: 32, layers: 1}
  positive-deltanet: {arch: causal, mixer: {name: gated-deltanet, negative_eigenvalues: false}, width: 32, layers: 1}
train: {lr: 1e-2}
style:
  models: {mamba2: Mamba-2, gated-deltanet: Gated DeltaNet, positive-deltanet: "Gated DeltaNet, no negative eigenvalues"}
  splits: {longest: Length 80}
