name: excluded-digits-small
description: The study `excluded-digits` with small models and a short recipe; not a replication.
cost: 18 runs, about 15 core-minutes
extends: lee-small
data:
  excluded_digit: {digit: 5, place: 0}
  splits:
    excluded: [{count: 1000, excluded: always}]
models:
  reverse: &line
    {arch: gpt, width: 48, heads: 3, layers: 3, feedforward: 96, dropout: 0, positions: learned, format: reverse}
  plain: {<<: *line, format: plain}
sweep:
  data.excluded_digit.place: [0, 1, 2]
