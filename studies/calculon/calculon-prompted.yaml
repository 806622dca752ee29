name: calculon-prompted
description: Muffo et al.'s few-shot baseline on two-digit sums, with a small language model as a stand-in for GPT-3.
cost: 2 runs, about 7 core-minutes
data:
  task: digits
  digits: 2
  either_order: true
  splits:
    train: [{count: 1000}]
    test: [{count: 100, stands_in_for: a GPT-3 test set}]
models:
  baseline: &prompted
    arch: pretrained
    model: HuggingFaceTB/SmolLM2-135M-Instruct
    format: calculon-baseline
    # As Muffo et al. prompted a base model: plain text, read by the format alone.
    extract: format
    chat: false
    natural_boundary: false
    dtype: float32
  decomposition: {<<: *prompted, format: calculon-decomposition}
decoder: {shots: 4}
train: {epochs: 0, scored_rows: 1}
seeds: [0]
