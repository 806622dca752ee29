# One GPT, scored with no examples, with two, and with two whose answers are wrong.
data:
  task: digits
  digits: 2
  splits:
    train: {count: 200}
    val: {count: 20}
    test: {count: 20}
models:
  zero-shot: &gpt
    arch: gpt
    width: 16
    heads: 2
    layers: 1
    train: {epochs: 1, epoch_steps: 10, batch_size: 8, warmup_steps: 2, windows: 64, loss: all}
  two-shot: {<<: *gpt, decoder: {shots: 2}, train: {start_from: zero-shot, epochs: 0}}
  wrong-shots: {<<: *gpt, decoder: {shots: 2, wrong_shots: true}, train: {start_from: zero-shot, epochs: 0}}
seeds: [0]
