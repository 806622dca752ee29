name: add_sub_6digit
description: The study `add_6digit` on six-digit sums and differences.
cost: 3 runs, for a GPU; the data takes under a minute
extends: add_6digit
data: {operation: add_sub, digits: 6}
models:
  gpt: {width: 512, heads: 4, layers: 3}
train: {epochs: 40, warmup_steps: 8000}
