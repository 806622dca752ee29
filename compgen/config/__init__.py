"""From YAML to a typed, checked Study. Nothing here imports torch."""
