"""One module for each way in which a file lays out its rows. Each gives numbered records."""
