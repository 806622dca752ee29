"""compgen's own methods. Each registers its parts as a user's plugin does."""
