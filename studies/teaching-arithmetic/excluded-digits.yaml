name: excluded-digits
description: Are sums right with a 5 in a place where training never had one?
cost: 18 runs, for a GPU
extends: lee
data:
  excluded_digit: {digit: 5, place: 0}
  splits:
    excluded: [{count: 2000, excluded: always}]
models:
  reverse: &line {arch: nanogpt, format: reverse}
  plain: {<<: *line, format: plain}
sweep:
  data.excluded_digit.place: [0, 1, 2]
