"""Getting text from a model."""
