"""`arch: lstm`."""
