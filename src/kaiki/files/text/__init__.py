"""What text says: its encoding, and the numbers and dates in its cells."""
