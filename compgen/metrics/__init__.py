"""Scoring, slices, confidence intervals and significance tests. Nothing here imports torch."""
