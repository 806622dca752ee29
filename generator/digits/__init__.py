"""Digit arithmetic: one operation on whole numbers of any length, or a sine or square root to four places."""
