"""The tables and figures of each section of the report."""
