"""What both packages share: errors, settings, registries, seeding and stored files."""
