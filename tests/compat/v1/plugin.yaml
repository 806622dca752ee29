plugins: [plugin.py]
data: {task: v1-sorting, digits: 3}
format: v1-backwards
decoder: v1-no-nines
scorer: v1-same-digits
models:
  gru: {arch: v1-gru, width: 6}
train: {epochs: 3, epoch_steps: 3, batch_size: 8, lr: 1e-2, warmup_steps: 2, fresh: true}
seeds: [0]
