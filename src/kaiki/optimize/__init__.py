"""Newton's method on any objective. It knows nothing of rows or of regression."""
