"""The arms of a study: each model at each point of the sweep."""
