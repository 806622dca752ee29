# The data's hashes are pinned: change nothing under `data:` or `sweep:`.
name: length-suite
description: Twelve standard tasks, trained at lengths up to 20 and tested up to 80.
cost: 240 runs, about 4 core-hours
data:
  task: sequences
  kind: parity
  splits:
    train: [{length: [1, 20], count: 20000}]
    val: [{length: [1, 20], count: 200}]
    test: [{length: [1, 20], count: 500}]
    long: [{length: [21, 40], count: 500}]
    longer: [{length: [41, 80], count: 500}]
sweep:
  data.kind: [parity, cycle, s3, a5, majority, copy, reverse, sort, stack, dyck, recall, arithmetic]
example_models: true
models:
  attention: &baseline {arch: causal, mixer: attention, tune: {train.lr: [3e-3, 1e-2]}}
  mamba2: {<<: *baseline, mixer: mamba2}
  gated-deltanet: {<<: *baseline, mixer: gated-deltanet}
  lstm: {<<: *baseline, mixer: lstm}
# Weight decay keeps gates from saturating, so a tracked state fades on long rows.
train: {epochs: 5, weight_decay: 0, betas: [0.9, 0.95], batches: by-length, scored_rows: 1000, watched_rows: 0}
seeds: [0, 1, 2]
diagnostics: [tasks]
style:
  models: {mamba2: Mamba-2, gated-deltanet: Gated DeltaNet}
  splits: {test: Trained lengths, long: Lengths 21-40, longer: Lengths 41-80}
