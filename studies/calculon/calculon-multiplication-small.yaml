name: calculon-multiplication-small
description: The study `calculon` on products of two digits, with a small GPT in place of GPT-2.
cost: 3 runs, about 5 core-minutes
extends: calculon-subtraction-small
data: {operation: mul}
