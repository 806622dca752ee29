"""One folder for each published method. Each registers its parts as a user's plugin does, and the core imports none."""
