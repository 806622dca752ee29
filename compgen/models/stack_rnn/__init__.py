"""`arch: stack-rnn`."""
