"""`arch: predictions`: answers that were made elsewhere."""
