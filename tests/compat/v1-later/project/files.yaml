# A user's files, some of whose test rows are training rows; a plugin that names a file; and a file of predictions.
plugins: [parts.py]
data:
  task: files
  splits: {train: train.csv, test: {file: test.csv, header: true}}
  columns: {output: output}
  validation: 3
  extra_splits: {extra: extra.csv}
models:
  lstm: {arch: lstm, embedding: 4, hidden: 4, format: {name: stored-prefixed, prefix: prefix.txt}}
  elsewhere: {arch: predictions, files: answers.csv, splits: [test]}
diagnostics: [{name: stored-length, offset: 1}]
train: {epochs: 3, epoch_steps: 3, batch_size: 8, lr: 1e-2, warmup_steps: 2}
seeds: [0]
