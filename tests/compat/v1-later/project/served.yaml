# A served model, whose replies are all saved. record.py sets its port.
data:
  task: carries
  digits: 2
  splits: {train: [{count: 24}], test: [{count: 4}]}
models:
  llm: {arch: api, url: "http://127.0.0.1:1/v1", model: tiny, decoder: {shots: 2}}
seeds: [0]
