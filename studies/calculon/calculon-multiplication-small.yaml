name: calculon-multiplication-small
description: The study `calculon-small` on products. GPT-2's 80 steps are too few to fit, so a small GPT stands in beside it.
cost: 6 runs, about 50 core-minutes (an estimate), of which the stand-ins take 5
extends: calculon-subtraction-small
data: {operation: mul}
