"""The architectures. Each has a config.py, which needs no torch, and a model.py."""
