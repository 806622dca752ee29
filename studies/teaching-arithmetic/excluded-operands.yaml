# The baseline with no operand excluded is the study `formats`.
name: excluded-operands
description: Are sums right for numbers that training never showed?
cost: 18 runs, for a GPU
extends: lee
data:
  splits:
    excluded: [{count: 2000, excluded: always}]
models:
  reverse: &line {arch: nanogpt, format: reverse}
  plain: {<<: *line, format: plain}
sweep:
  data.excluded_operands: [100, 200, 500]
