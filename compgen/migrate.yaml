# The value that a setting had wherever a stored file does not state it. Never change a value here.

# A new setting gets a line here, laid out as below, with the value that earlier runs in effect had.
added_since_version_2:
  task:
    published: {needless_brackets: true}
  bucket:
    expressions: &steps {trained_steps: false, with_untrained: []}
    exceptions: *steps
    mcd: *steps
  architecture:
    tree: {parse: given, rank: null}

# Format version 1 left out some or all of the settings that were at their defaults. "*" is every part of its kind.
version_1:
  train: {epochs: 30, epoch_steps: null, batch_size: 64, batches: shuffled, optimizer: adamw, lr: 0.001, min_lr: 0.0,
    warmup_steps: 100, schedule: cosine, hold: 0.0, horizon: null, betas: [0.9, 0.999], weight_decay: 0.0,
    decay_on: all, clip: null, patience: null, select: best, start_from: null, split: train, rows: null, subset: first,
    packs: [], adds: null, repeats: 0, also: {}, fresh: false, loss: answer, windows: null, text: false,
    scored_rows: 10000, watched_rows: 100, precision: fp32, threads: 1, stack: false, cuda_graph: false,
    tie_break: first, fresh_overlap: true, until_fit: null}
  task:
    "*": {count_trained_rows: true}
    carries: {operation: add, digits: 6, enrichment: 0.6, seed: 0, evaluation: false, naming: card,
      either_order: false}
    digits: {operation: add, digits: 3, seed: 0, excluded_operands: 0, excluded_digit: null, either_order: false,
      text: null}
    expressions: &expressions {operands: [1, 20], operators: [+, '-', '*', /], mix: null, max_result: 10000,
      max_intermediate: null, min_divisor: 2, modulus: null, answer_digits: null, with_pairs: [], without_pairs: [],
      with_shapes: [], without_shapes: [], with_operand_above: null, trivial_steps: true, seed: 0, published: [],
      commuted_overlap: true}
    exceptions: {<<: *expressions, share: 0.001}
    files: {validation: null, seed: 0, tokens: auto, columns: {input: null, output: null}, checksums: null,
      arithmetic: true}
    ladder: {suite_rows: 2000, pack_rows: 2000, draws: 10, seed: 0}
    listops: {depth: [1, 19], max_arguments: 5, length: [1, 20000], seed: 0, commuted_overlap: true}
    mcd: {operands: [1, 20], operators: [+, '-', '*', /], mix: null, max_result: 10000, max_intermediate: null,
      min_divisor: 2, modulus: null, answer_digits: null, with_pairs: [], without_pairs: [], with_shapes: [],
      without_shapes: [], with_operand_above: null, trivial_steps: true, seed: 0, train: 8000, val: 1000, test: 1000,
      divergence: 1.0, atom_divergence: 0.02, commuted_overlap: true}
  architecture:
    api: {extract: null, extract_gold: false, splits: null, endpoint: chat, system: "", request: {},
      key_variable: auto, concurrency: 8, timeout: 120, retries: 5, template: "", shots_as_turns: false,
      natural_boundary: false}
    predictions: {extract: null, extract_gold: false, splits: null, columns: {input: null, prediction: null},
      description: "", supervision: null, missing: wrong}
    gpt: &gpt {width: 256, heads: 8, layers: 3, feedforward: null, dropout: 0.1, norm: pre, embedding_scale: 1.0,
      positions: sinusoidal, max_positions: 256, position_range: 2048, window: null, loops: 1, input_injection: false,
      progressive_loss: 0.0, test_loops: null, activation: relu, bias: true, norm_type: layer, embedding_norm: false,
      final_norm: true, embedding_dropout: 0.0, activation_dropout: null, tie_embeddings: false, init: xavier,
      init_std: 0.02}
    nanogpt: {<<: *gpt, width: 384, heads: 6, layers: 6, dropout: 0.2, positions: learned, activation: gelu,
      bias: false, embedding_dropout: null, activation_dropout: 0.0, tie_embeddings: true, init: gpt2}
    microgpt: {<<: *gpt, width: 16, heads: 4, layers: 1, dropout: 0.0, positions: learned, max_positions: 13,
      bias: false, norm_type: rms, embedding_norm: true, final_norm: false, init: normal, init_std: 0.08}
    lstm: {embedding: 128, hidden: 256, layers: 1, dropout: 0.2, source_width: 64, attention: false, thinking_steps: 0}
    ndr: {width: 256, heads: 4, steps: 15, feedforward: null, dropout: 0.5, gate_dropout: 0.1,
      gate_hidden_dropout: 0.0, key_dropout: 0.0, attention_bias: all, init: pytorch, end_tokens: false, head: gru}
    pretrained: {revision: null, weights: pretrained, extract: null, system: "", template: "", shots_as_turns: false,
      natural_boundary: false, chat: false, dtype: float32}
    stack-rnn: {embedding: 32, hidden: 256, cell: 8}
    transformer: {<<: *gpt, norm: post, embedding_scale: null, max_positions: 64, decoder_layers: null,
      decoder_positions: null}
    matrix-completion: {size: 100}
    rewriter: {width: 64, heads: 4, selector: lstm, solver: gpt, layers: 3, feedforward: null, dropout: 0.0,
      selector_hidden: 16}
    sorl: {<<: *gpt, width: 128, heads: 1, layers: 2, dropout: 0.0, positions: rope, bias: false, init: normal,
      abstractions: 30, every: 1, candidates: 4}
    tree: {cell: gated, hidden: 64, columns: 5, top_down: false}
    beam-tree: {hidden: 64, beam_width: 5}
  format:
    plain: &plain {tokens: null, extra_characters: ""}
    binary: {<<: *plain, tokens: characters, reverse: false}
    calculon-baseline: {<<: *plain}
    calculon-spaced: {<<: *plain}
    calculon-decomposition: {<<: *plain}
    complement: {<<: *plain, tokens: characters, extra_characters: '0123456789+-*/() ', columns: 5}
    fixed-width: {<<: *plain, begin: false}
    reversed-answer: {<<: *plain}
    unspaced: {<<: *plain, tokens: characters}
    prefix: {<<: *plain}
    postfix: {<<: *plain}
    reductions: {<<: *plain, tokens: characters, extra_characters: 0123456789+-*/() =}
    wrapped: {<<: *plain, wrap: true, reverse: false, spaces: false}
    reverse: {<<: *plain, wrap: true, reverse: true, spaces: false}
    spaced: {<<: *plain, wrap: false, reverse: false, spaces: true}
    padded: {<<: *plain, wrap: false, reverse: false, spaces: false, digits: 3}
    coupled: {<<: *plain, wrap: false, reverse: true, spaces: false, digits: null}
    abacus: {<<: *plain, wrap: false, reverse: true, spaces: false}
    rewriting: {<<: *plain, tokens: characters, extra_characters: '0123456789+-*/() =?', working: true}
    column-rewriting: {<<: *plain, tokens: characters, extra_characters: '0123456789+-*/() ?_ABTUXYZ', working: true}
    simplified: {<<: *plain, tokens: characters, noise: none}
    detailed: {<<: *plain, tokens: characters}
    detailed-compare: {<<: *plain, tokens: characters}
  decoder:
    greedy: &greedy {max_tokens: null, preamble: "", text_characters: 0, shots: 0, shots_of: null, wrong_shots: false}
    sample: {<<: *greedy, temperature: 0.8, top_k: 200, seed: 0, votes: 1}
    beam: {<<: *greedy, width: 5}
    fixed-width: {<<: *greedy}
    rewriting: {<<: *greedy}
  scorer:
    tolerance: {within: 0.0005}
  diagnostic:
    localism: {split: test}
    commutativity: {split: commutativity}
  bucket:
    expressions: &bucket {depth: null, shape: any, swapped_pairs: false}
    exceptions: *bucket
    mcd: *bucket
    digits: {sampling: uniform, min_digits: 1, equal_lengths: false, excluded: null, repeats: false,
      stands_in_for: null}
    carries: {cascade_depth: null, chain_depth: null}
