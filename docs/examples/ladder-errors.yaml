name: ladder-errors
description: Only `2-probe`, its control and `4-start` from `ladder`, for the flag margin and the classes of error.
extends: ladder
models:
  1-absolute: null
  1-coupled: null
  1-symmetric: null
  1-mixed: null
  3-small-highonly: null
  3-small-tail: null
  3-small-tailhigh: null
  3-bridge-highonly: null
  3-bridge-tail: null
  3-bridge-tailhigh: null
  4-tenspolarity: null
  4-tensblind: null
