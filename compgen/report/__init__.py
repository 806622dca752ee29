"""Tables, figures and HTML, built from result files alone and without torch."""
