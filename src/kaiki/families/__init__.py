"""Distributions and links: the two parts of a GLM that swap freely."""
