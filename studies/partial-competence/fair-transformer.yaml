name: fair-transformer
description: Is the published Transformer held back by its embedding scale or its norm placement?
cost: 12 runs, about 40 core-hours (an estimate)
extends: study1
models: {lstm: null}
sweep:
  models.transformer.embedding_scale: [16, 1]
  models.transformer.norm: [post, pre]
