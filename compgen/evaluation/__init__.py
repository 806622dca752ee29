"""Decoding, scoring, and per-example predictions."""
