"""Statistics over results, which need no torch, and the analyses that look inside a trained model."""
