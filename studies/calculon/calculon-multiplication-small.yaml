name: calculon-multiplication-small
description: The study `calculon-small` on products. Its 80 steps did not fit sums, so expect no answer on two cores.
cost: 3 runs, about 40 core-minutes (an estimate)
extends: calculon-small
data: {operation: mul}
