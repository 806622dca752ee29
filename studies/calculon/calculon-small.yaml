# To score a real GPT-3 test set: --set data.splits.digits2=two_digit_addition.jsonl
name: calculon-small
description: The study `calculon` on two-digit sums alone, for a few hundred steps; not a replication.
cost: 3 runs, about 40 core-minutes
extends: calculon
data:
  splits:
    train: [{digits: 2, count: 3000}]
    digits3: null
    digits4: null
    digits5: null
train: {epochs: 1, batch_size: 8, loss: answer, lr: 2e-4, warmup_steps: 20, scored_rows: 100}
seeds: [0]
