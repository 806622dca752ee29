"""What a study keeps on disk, and how runs are named."""
