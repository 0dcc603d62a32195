"""From estimates to standard errors, tests, intervals, predictions and effects."""
