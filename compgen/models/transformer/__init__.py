"""`arch: transformer`."""
