name: calculon-subtraction-small
description: The study `calculon-small` on differences. Its 80 steps did not fit sums, so expect no answer on two cores.
cost: 3 runs, about 40 core-minutes (an estimate)
extends: calculon-small
data: {operation: sub}
