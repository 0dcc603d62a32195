"""R's formula language: from text to terms, and from expressions to NumPy arrays."""
