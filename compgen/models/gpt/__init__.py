"""`arch: gpt`, `nanogpt` and `microgpt`."""
