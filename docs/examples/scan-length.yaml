# SCAN's length split (Lake and Baroni 2018). Put the two files of length_split/ from
# github.com/brendenlake/SCAN beside this one, or point at them with --set data.splits.train=...
name: scan-length
description: Train on commands of up to 22 actions and test on 24-48.
data:
  task: files
  splits:
    train: tasks_train_length.txt
    test: tasks_test_length.txt
  validation: 0.05
models:
  lstm: {arch: lstm, embedding: 64, hidden: 50, dropout: 0.1, attention: false}
  lstm-attention: {arch: lstm, embedding: 64, hidden: 50, dropout: 0.1, attention: true}
train: {epochs: 12, lr: 1e-2, warmup_steps: 100, weight_decay: 0, tie_break: first, batches: by-length}
seeds: [0, 1, 2]
