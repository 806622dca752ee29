# After Hupkes et al.'s test, at their largest share of exceptions.
name: overgeneralisation
description: A few training rows break the rules of arithmetic. Does a model follow the rule before it memorises them?
cost: 3 runs, about 8 core-minutes
data:
  task: exceptions
  operands: [1, 9]
  operators: "+-*"
  max_result: 50
  max_intermediate: 50
  trivial_steps: false
  commuted_overlap: false
  exceptions: {"+-": "+", "-+": "-"}  # inside a sum, - adds; inside a difference, + subtracts
  without_pairs: ["+-", "-+"]
  share: 0.005
  splits:
    train: [{ops: 1, count: 150}, {ops: 2, count: 2350}, {ops: 3, count: 5500}]
    val: [{ops: 3, count: 250}]
    test: [{ops: 3, count: 1000}]
example_models: true  # a study that extends this one trains only the models that it lists
models:
  lstm:
    arch: lstm
    embedding: 32
    hidden: 64
    dropout: 0
    attention: false
    train: {batch_size: 128, optimizer: muon, lr: 2e-2, schedule: linear}
train: {epochs: 60, warmup_steps: 100, betas: [0.9, 0.98], weight_decay: 0.1, clip: 1, select: last}
seeds: [0, 1, 2]
diagnostics: [overgeneralisation]
