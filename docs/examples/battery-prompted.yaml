name: battery-prompted
description: The battery, taken by a small instruction-tuned model that is not trained on it.
extends: battery
models:
  flan-t5-small:
    arch: pretrained
    model: google/flan-t5-small
    extract: format
    decoder: {preamble: "Answer with a number. "}
    train: {epochs: 0, scored_rows: 100}
