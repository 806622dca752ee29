name: add_4digit
description: The study `add_6digit` on four-digit sums.
cost: 3 runs, for a GPU; the data takes under a minute
extends: add_6digit
data: {operation: add, digits: 4}
