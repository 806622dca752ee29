name: unseen-lengths
description: Trained on reversed sums of one and of three digits, does a model manage two or four?
cost: 3 runs, for a GPU
extends: lee
data:
  splits:
    train: [{digits: 1, count: 100, sampling: uniform}, {min_digits: 3, equal_lengths: true, count: 7555}]
    val: [{min_digits: 3, equal_lengths: true, count: 200}]
    test: [{min_digits: 3, equal_lengths: true, count: 2000}]
    digits2: [{digits: 2, min_digits: 2, equal_lengths: true, count: 2000}]
    digits4: [{digits: 4, min_digits: 4, equal_lengths: true, count: 2000}]
train: {epoch_steps: 1000, batch_size: 128}
