extends: smoke
plugins: [my_lm.py]
models:
  mine: {arch: my-lm}
