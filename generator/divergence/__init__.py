"""Atom and compound divergence (Keysers et al. 2020) for arithmetic: measuring it, and splitting to a target."""
