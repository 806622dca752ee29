name: unseen-lengths-small
description: The study `unseen-lengths` with small models and a short recipe; not a replication.
cost: 3 runs, about a core-minute each
extends: lee-small
data:
  splits:
    train: [{digits: 1, count: 100, sampling: uniform}, {min_digits: 3, equal_lengths: true, count: 7555}]
    val: [{min_digits: 3, equal_lengths: true, count: 200}]
    test: [{min_digits: 3, equal_lengths: true, count: 300}]
    digits2: [{digits: 2, min_digits: 2, equal_lengths: true, count: 300}]
    digits4: [{digits: 4, min_digits: 4, equal_lengths: true, count: 300}]
