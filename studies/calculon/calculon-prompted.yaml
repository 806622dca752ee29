name: calculon-prompted
description: Muffo et al.'s few-shot baseline on two-digit sums, with a small language model as a stand-in for GPT-3.
cost: 2 runs, about 5 core-minutes
extends: calculon-small
data:
  splits:
    digits2: [{digits: 2, count: 100, stands_in_for: a GPT-3 test set}]
models:
  spaced: null
  baseline: &prompted {model: HuggingFaceTB/SmolLM2-135M-Instruct, decoder: {shots: 4}}
  decomposition: *prompted
train: {epochs: 0, scored_rows: 1}
