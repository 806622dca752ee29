# Muffo et al.'s few-shot comparison, for a served model. It is no replication, as the examples and the wording differ.
extends: calculon
models:
  spaced: null
  baseline: &llm
    arch: api
    url: http://localhost:8000/v1
    model: HuggingFaceTB/SmolLM2-135M-Instruct
    endpoint: completions
    format: calculon-baseline
    decoder: {shots: 4}
  decomposition: {<<: *llm, format: calculon-decomposition}
seeds: [0]
