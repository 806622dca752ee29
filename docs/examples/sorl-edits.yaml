name: sorl-edits
description: Only SoRL from `sorl-small`, for the tables of its abstraction tokens.
extends: sorl-small
models: {one-token: null, baseline: null, equal-schedule: null, equal-compute: null}
