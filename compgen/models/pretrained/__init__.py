"""`arch: pretrained`, a model from Hugging Face."""
