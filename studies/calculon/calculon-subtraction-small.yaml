name: calculon-subtraction-small
description: The study `calculon-small` on differences; not a replication.
cost: 3 runs, about 40 core-minutes (an estimate)
extends: calculon-small
data: {operation: sub}
