name: calculon-multiplication-small
description: The study `calculon-small` on products; not a replication.
cost: 3 runs, about 40 core-minutes (an estimate)
extends: calculon-small
data: {operation: mul}
