plugins: [my_parts.py]
data: {task: sorting, digits: 3}
format: backwards
models:
  gru: {arch: gru, width: 48}
train: {epochs: 15, lr: 1e-2, warmup_steps: 10}
seeds: [0]
