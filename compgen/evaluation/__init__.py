"""Scoring a trained model, and opening a stored one."""
