"""Lasso, ridge and elastic net: a path of strengths, for the whole data and for every fold at once."""
