"""Problems, samplers, text formats, split files, checksums and the audit.

Nothing here imports torch or compgen. The public names are those that `compgen` exports.
"""
