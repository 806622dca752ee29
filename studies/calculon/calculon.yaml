# To score a real GPT-3 test set: --set data.splits.digits2=two_digit_addition.jsonl
name: calculon
description: Muffo et al.'s GPT-2, fine-tuned on sums with and without decomposing their numbers.
cost: 9 runs, for a GPU
data:
  task: digits
  operation: add
  either_order: true
  splits:
    train:
      - {digits: 2, count: 3000}
      - {digits: 3, min_digits: 3, equal_lengths: true, count: 3000}
      - {digits: 4, min_digits: 4, equal_lengths: true, count: 3000}
      - {digits: 5, min_digits: 5, equal_lengths: true, count: 3000}
    digits2: [{digits: 2, count: 2000, stands_in_for: a GPT-3 test set}]
    digits3: [{digits: 3, count: 2000, stands_in_for: a GPT-3 test set}]
    digits4: [{digits: 4, count: 2000, stands_in_for: a GPT-3 test set}]
    digits5: [{digits: 5, count: 2000, stands_in_for: a GPT-3 test set}]
models:
  baseline: &gpt2 {arch: pretrained, model: openai-community/gpt2, format: calculon-baseline}
  spaced: {<<: *gpt2, format: calculon-spaced}
  decomposition: {<<: *gpt2, format: calculon-decomposition}
train:
  epochs: 25
  batch_size: 32
  loss: all
  lr: 1e-4
  warmup_steps: 0
  schedule: linear
  clip: 1
  select: last
  weight_decay: 0
seeds: [0, 1, 2]
