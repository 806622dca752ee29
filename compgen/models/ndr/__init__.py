"""`arch: ndr`, the Neural Data Router."""
