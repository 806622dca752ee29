"""From problems to tensors: the vocabulary, datasets and the order of their rows."""
