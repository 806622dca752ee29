name: format-change
description: Going from three digits in one format to four in another, which changes are hard?
cost: 60 runs, for a GPU
extends: lee
data:
  splits:
    train_4: [{digits: 4, count: 20000, sampling: rising}]
    digits4: [{digits: 4, min_digits: 4, count: 2000}]
models:
  reverse: &model {arch: nanogpt, max_positions: 1024, format: reverse}
  plain: {<<: *model, format: plain}
  simplified: {<<: *model, format: simplified}
  detailed: {<<: *model, format: detailed}
  plain-to-plain:
    {<<: *model, format: plain, train: {start_from: plain, split: train_4, rows: 20000}}
  plain-to-reverse:
    {<<: *model, format: reverse, train: {start_from: plain, split: train_4, rows: 10000, epoch_steps: 500}}
  plain-to-simplified:
    {<<: *model, format: simplified, train: {start_from: plain, split: train_4, rows: 5000}}
  plain-to-detailed:
    {<<: *model, format: detailed, train: {start_from: plain, split: train_4, rows: 2000}}
  reverse-to-plain:
    {<<: *model, format: plain, train: {start_from: reverse, split: train_4, rows: 20000}}
  reverse-to-reverse:
    {<<: *model, format: reverse, train: {start_from: reverse, split: train_4, rows: 10000, epoch_steps: 500}}
  reverse-to-simplified:
    {<<: *model, format: simplified, train: {start_from: reverse, split: train_4, rows: 5000}}
  reverse-to-detailed:
    {<<: *model, format: detailed, train: {start_from: reverse, split: train_4, rows: 2000}}
  simplified-to-plain:
    {<<: *model, format: plain, train: {start_from: simplified, split: train_4, rows: 20000}}
  simplified-to-reverse:
    {<<: *model, format: reverse, train: {start_from: simplified, split: train_4, rows: 10000, epoch_steps: 500}}
  simplified-to-simplified:
    {<<: *model, format: simplified, train: {start_from: simplified, split: train_4, rows: 5000}}
  simplified-to-detailed:
    {<<: *model, format: detailed, train: {start_from: simplified, split: train_4, rows: 2000}}
  detailed-to-plain:
    {<<: *model, format: plain, train: {start_from: detailed, split: train_4, rows: 20000}}
  detailed-to-reverse:
    {<<: *model, format: reverse, train: {start_from: detailed, split: train_4, rows: 10000, epoch_steps: 500}}
  detailed-to-simplified:
    {<<: *model, format: simplified, train: {start_from: detailed, split: train_4, rows: 5000}}
  detailed-to-detailed:
    {<<: *model, format: detailed, train: {start_from: detailed, split: train_4, rows: 2000}}
train: {epoch_steps: 1000, batch_size: 16, windows: 1024, subset: first}
