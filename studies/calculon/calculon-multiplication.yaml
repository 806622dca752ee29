name: calculon-multiplication
description: The study `calculon` on two-digit products.
cost: 9 runs, for a GPU
extends: calculon
data:
  operation: mul
  splits:
    train: [{digits: 2, count: 3000}]
    digits3: null
    digits4: null
    digits5: null
