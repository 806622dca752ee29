extends: smoke
plugins: [log_positions.py]
models:
  log: {arch: gpt, width: 32, heads: 2, layers: 1, positions: {name: log-distance, slope: 0.5}}
