"""The drawing code that figures share."""
