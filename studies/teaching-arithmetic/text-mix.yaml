name: text-mix
description: Sums among text, and what examples or text before a prompt do. The text is a stand-in until you give one.
cost: 30 runs, for a GPU
extends: lee
data: {text: stand-in}
models:
  reverse: null
  mixed: &model {arch: nanogpt, max_positions: 1024, train: {text: true, also: {detailed: 3000}}}
  mixed-few-sums: {<<: *model, train: {text: true, rows: 1000, also: {detailed: 300}}}
  sums-only: {<<: *model, train: {also: {detailed: 3000}}}
  mixed-1-shot:
    {<<: *model, decoder: {shots: 1}, train: {start_from: mixed, epochs: 0}}
  mixed-3-shot:
    {<<: *model, decoder: {shots: 3}, train: {start_from: mixed, epochs: 0}}
  mixed-3-wrong-shots:
    {<<: *model, decoder: {shots: 3, wrong_shots: true}, train: {start_from: mixed, epochs: 0}}
  mixed-short-text:
    {<<: *model, decoder: {text_characters: 20}, train: {start_from: mixed, epochs: 0}}
  mixed-long-text:
    {<<: *model, decoder: {text_characters: 200}, train: {start_from: mixed, epochs: 0}}
  mixed-text-with-numbers:
    {<<: *model, decoder: {preamble: "Act 3, scene 14: enter 250 soldiers.\n"}, train: {start_from: mixed, epochs: 0}}
  sums-only-short-text:
    {<<: *model, decoder: {text_characters: 20}, train: {start_from: sums-only, epochs: 0}}
train: {epoch_steps: 2500, batch_size: 16, windows: 1024, warmup_steps: 0, subset: first}
