name: more-digits
description: Having learned k digits, how many further rows teach a model k + 1? From 3 up to 8.
cost: 132 runs, for a GPU
extends: lee
data:
  splits:
    train_4: [{digits: 4, count: 10000, sampling: rising}]
    train_5: [{digits: 5, count: 10000, sampling: rising}]
    train_6: [{digits: 6, count: 10000, sampling: rising}]
    train_7: [{digits: 7, count: 10000, sampling: rising}]
    train_8: [{digits: 8, count: 10000, sampling: rising}]
    digits4: [{digits: 4, min_digits: 4, count: 1000}]
    digits5: [{digits: 5, min_digits: 5, count: 1000}]
    digits6: [{digits: 6, min_digits: 6, count: 1000}]
    digits7: [{digits: 7, min_digits: 7, count: 1000}]
    digits8: [{digits: 8, min_digits: 8, count: 1000}]
models:
  reverse: &reverse {arch: nanogpt, format: reverse}
  plain: &plain {<<: *reverse, format: plain}
  simplified: &simplified
    arch: nanogpt
    max_positions: 1024
    format: simplified
    train: &long {epoch_steps: 1000, batch_size: 16, windows: 1024, warmup_steps: 0}
  detailed: &detailed
    arch: nanogpt
    max_positions: 1024
    format: detailed
    train: {epoch_steps: 2500, batch_size: 16, windows: 1024, warmup_steps: 0}
  reverse-4-1000: {<<: *reverse, train: &reverse-stage {lr: 5e-4, start_from: reverse, split: train_4, rows: 1000}}
  reverse-4-5000: {<<: *reverse, train: {<<: *reverse-stage, start_from: reverse, split: train_4, rows: 5000}}
  reverse-5-1000: {<<: *reverse, train: {<<: *reverse-stage, start_from: reverse-4-5000, split: train_5, rows: 1000}}
  reverse-5-5000: {<<: *reverse, train: {<<: *reverse-stage, start_from: reverse-4-5000, split: train_5, rows: 5000}}
  reverse-6-1000: {<<: *reverse, train: {<<: *reverse-stage, start_from: reverse-5-5000, split: train_6, rows: 1000}}
  reverse-6-5000: {<<: *reverse, train: {<<: *reverse-stage, start_from: reverse-5-5000, split: train_6, rows: 5000}}
  reverse-7-1000: {<<: *reverse, train: {<<: *reverse-stage, start_from: reverse-6-5000, split: train_7, rows: 1000}}
  reverse-7-5000: {<<: *reverse, train: {<<: *reverse-stage, start_from: reverse-6-5000, split: train_7, rows: 5000}}
  reverse-8-1000: {<<: *reverse, train: {<<: *reverse-stage, start_from: reverse-7-5000, split: train_8, rows: 1000}}
  reverse-8-5000: {<<: *reverse, train: {<<: *reverse-stage, start_from: reverse-7-5000, split: train_8, rows: 5000}}
  plain-4-1000: {<<: *plain, train: &plain-stage {lr: 5e-4, start_from: plain, split: train_4, rows: 1000}}
  plain-4-5000: {<<: *plain, train: {<<: *plain-stage, start_from: plain, split: train_4, rows: 5000}}
  plain-5-1000: {<<: *plain, train: {<<: *plain-stage, start_from: plain-4-5000, split: train_5, rows: 1000}}
  plain-5-5000: {<<: *plain, train: {<<: *plain-stage, start_from: plain-4-5000, split: train_5, rows: 5000}}
  plain-6-1000: {<<: *plain, train: {<<: *plain-stage, start_from: plain-5-5000, split: train_6, rows: 1000}}
  plain-6-5000: {<<: *plain, train: {<<: *plain-stage, start_from: plain-5-5000, split: train_6, rows: 5000}}
  plain-7-1000: {<<: *plain, train: {<<: *plain-stage, start_from: plain-6-5000, split: train_7, rows: 1000}}
  plain-7-5000: {<<: *plain, train: {<<: *plain-stage, start_from: plain-6-5000, split: train_7, rows: 5000}}
  plain-8-1000: {<<: *plain, train: {<<: *plain-stage, start_from: plain-7-5000, split: train_8, rows: 1000}}
  plain-8-5000: {<<: *plain, train: {<<: *plain-stage, start_from: plain-7-5000, split: train_8, rows: 5000}}
  simplified-4-1000:
    {<<: *simplified, train: &simplified-stage {<<: *long, lr: 5e-4, start_from: simplified, split: train_4, rows: 1000}}
  simplified-4-5000:
    {<<: *simplified, train: {<<: *simplified-stage, start_from: simplified, split: train_4, rows: 5000}}
  simplified-5-1000:
    {<<: *simplified, train: {<<: *simplified-stage, start_from: simplified-4-5000, split: train_5, rows: 1000}}
  simplified-5-5000:
    {<<: *simplified, train: {<<: *simplified-stage, start_from: simplified-4-5000, split: train_5, rows: 5000}}
  simplified-6-1000:
    {<<: *simplified, train: {<<: *simplified-stage, start_from: simplified-5-5000, split: train_6, rows: 1000}}
  simplified-6-5000:
    {<<: *simplified, train: {<<: *simplified-stage, start_from: simplified-5-5000, split: train_6, rows: 5000}}
  simplified-7-1000:
    {<<: *simplified, train: {<<: *simplified-stage, start_from: simplified-6-5000, split: train_7, rows: 1000}}
  simplified-7-5000:
    {<<: *simplified, train: {<<: *simplified-stage, start_from: simplified-6-5000, split: train_7, rows: 5000}}
  simplified-8-1000:
    {<<: *simplified, train: {<<: *simplified-stage, start_from: simplified-7-5000, split: train_8, rows: 1000}}
  simplified-8-5000:
    {<<: *simplified, train: {<<: *simplified-stage, start_from: simplified-7-5000, split: train_8, rows: 5000}}
  detailed-4-1000:
    {<<: *detailed, train: &detailed-stage {<<: *long, epoch_steps: 250, batch_size: 80, lr: 5e-4, start_from: detailed, split: train_4, rows: 1000}}
  detailed-4-5000: {<<: *detailed, train: {<<: *detailed-stage, start_from: detailed, split: train_4, rows: 5000}}
  detailed-5-1000:
    {<<: *detailed, train: {<<: *detailed-stage, start_from: detailed-4-5000, split: train_5, rows: 1000}}
  detailed-5-5000:
    {<<: *detailed, train: {<<: *detailed-stage, start_from: detailed-4-5000, split: train_5, rows: 5000}}
  detailed-6-1000:
    {<<: *detailed, train: {<<: *detailed-stage, start_from: detailed-5-5000, split: train_6, rows: 1000}}
  detailed-6-5000:
    {<<: *detailed, train: {<<: *detailed-stage, start_from: detailed-5-5000, split: train_6, rows: 5000}}
  detailed-7-1000:
    {<<: *detailed, train: {<<: *detailed-stage, start_from: detailed-6-5000, split: train_7, rows: 1000}}
  detailed-7-5000:
    {<<: *detailed, train: {<<: *detailed-stage, start_from: detailed-6-5000, split: train_7, rows: 5000}}
  detailed-8-1000:
    {<<: *detailed, train: {<<: *detailed-stage, start_from: detailed-7-5000, split: train_8, rows: 1000}}
  detailed-8-5000:
    {<<: *detailed, train: {<<: *detailed-stage, start_from: detailed-7-5000, split: train_8, rows: 5000}}
train: {subset: first}
