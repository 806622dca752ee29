# A chain of runs that start from one another, on swept data.
data:
  task: digits
  digits: 1
  splits: {train: {count: 30}, val: {count: 4}, test: {count: 6}}
models:
  first: &small {arch: gpt, width: 8, heads: 2, layers: 1, feedforward: 8, train: {rows: 16, horizon: 4}}
  second: {<<: *small, train: {start_from: first}}
  sampled: {<<: *small, decoder: sample, train: {start_from: second, epochs: 0}}
sweep: {data.seed: [0, 1]}
train: {epochs: 3, epoch_steps: 3, batch_size: 8, lr: 1e-2, warmup_steps: 2}
seeds: [0]
