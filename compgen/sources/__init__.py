"""Models that are not trained here, whose replies come from a file or a server. Nothing here imports torch."""
