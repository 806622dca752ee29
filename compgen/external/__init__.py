"""Models that are not trained here: files of predictions, and served language models. Nothing here imports torch."""
