"""Plain PyTorch modules that the models share."""
