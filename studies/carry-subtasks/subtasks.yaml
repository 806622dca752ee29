name: subtasks
description: In six-digit addition, when is each sub-task learned, and how deep a cascade of carries still fails?
cost: 3 runs, for a GPU
extends: add_6digit
data: {evaluation: true}
