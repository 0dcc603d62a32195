"""The saved format: JSON with a version and a checksum, and with no data rows and no code."""
