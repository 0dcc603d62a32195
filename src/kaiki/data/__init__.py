"""Sources of rows, and the one way to touch them: map a function over blocks and add the results."""
