"""Residuals, influence, collinearity, and checks of a model against its data."""
