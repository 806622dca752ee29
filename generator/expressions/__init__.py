"""Sampling of expression trees. docs/generator.md describes the distribution."""
