extends: smoke
plugins: [last_digit.py]
diagnostics: [last-digit]
