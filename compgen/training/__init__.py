"""Batches, the one training loop, and checkpoints."""


class Diverged(Exception):
    """The loss or the weights have blown up."""


class Interrupted(Exception):
    """A stop was asked for, and everything needed to resume has been saved."""
