# To score a real GPT-3 test set: --set data.splits.digits2=two_digit_addition.jsonl
name: calculon-small
description: The study `calculon` for 80 steps, too few to fit. On two cores, `calculon-stand-in` answers its question.
cost: 3 runs, about 45 core-minutes
extends: calculon
data:
  splits:
    train: [{digits: 2, count: 3000}]
    digits3: null
    digits4: null
    digits5: null
train:
  epochs: 1
  epoch_steps: 80
  batch_size: 8
  loss: answer
  lr: 2e-4
  warmup_steps: 10
  scored_rows: 64
  watched_rows: 0
seeds: [0]
