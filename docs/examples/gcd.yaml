plugins: [gcd.py]
data:
  task: expressions
  operators: ["+", max, gcd]
  without_pairs: [gcd +]              # no sum directly inside a gcd
  splits:
    train: {ops: 2, count: 300}
    val: {ops: 2, count: 50}
    test: {ops: 2, count: 50, with_pairs: [gcd +], without_pairs: []}
models:
  lstm: {arch: lstm, hidden: 16}
train: {epochs: 2}
seeds: [0]
