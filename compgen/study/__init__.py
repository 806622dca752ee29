"""What a user does with a study: run it, estimate it, ask how it stands, or write out its data."""
