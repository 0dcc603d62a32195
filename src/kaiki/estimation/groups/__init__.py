"""Models of rows that come in groups: absorbed effects, and random ones."""
