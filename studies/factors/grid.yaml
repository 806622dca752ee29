name: grid
description: Train on 2-4 operators, and draw a heat map of accuracy by operator count and depth, out to 8 operators.
cost: 9 runs, about 20 core-minutes
extends: depth
data:
  splits:
    train:
      - {ops: 2, depth: 2, count: 1000}
      - {ops: 3, depth: 2, count: 3000}
      - {ops: 3, depth: 3, count: 4000}
      - {ops: 4, depth: 3, count: 4000}
      - {ops: 4, depth: 4, count: 4000}
    val:
      - {ops: 2, depth: 2, count: 100}
      - {ops: 3, depth: 2, count: 100}
      - {ops: 3, depth: 3, count: 100}
      - {ops: 4, depth: 3, count: 100}
      - {ops: 4, depth: 4, count: 100}
    test:
      - {ops: 2, depth: 2, count: 200}
      - {ops: 3, depth: 2, count: 200}
      - {ops: 3, depth: 3, count: 200}
      - {ops: 4, depth: 3, count: 200}
      - {ops: 4, depth: 4, count: 200}
    ood:
      - {ops: 5, depth: 3, count: 200}
      - {ops: 5, depth: 4, count: 200}
      - {ops: 5, depth: 5, count: 200}
      - {ops: 6, depth: 3, count: 200}
      - {ops: 6, depth: 4, count: 200}
      - {ops: 6, depth: 5, count: 200}
      - {ops: 6, depth: 6, count: 200}
      - {ops: 7, depth: 3, count: 200}
      - {ops: 7, depth: 4, count: 200}
      - {ops: 7, depth: 5, count: 200}
      - {ops: 7, depth: 6, count: 200}
      - {ops: 7, depth: 7, count: 200}
      - {ops: 8, depth: 4, count: 200}
      - {ops: 8, depth: 5, count: 200}
      - {ops: 8, depth: 6, count: 200}
      - {ops: 8, depth: 7, count: 200}
      - {ops: 8, depth: 8, count: 200}
