"""The second file of parts.py. Never edit it: the stored runs hold its hash."""


def backwards(text):
    return text[::-1]
