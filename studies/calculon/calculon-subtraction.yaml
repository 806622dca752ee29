name: calculon-subtraction
description: The study `calculon` on differences.
cost: 9 runs, for a GPU
extends: calculon
data: {operation: sub}
