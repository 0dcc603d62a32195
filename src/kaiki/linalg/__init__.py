"""Matrices that are known by their products: rank, factorization and covariance."""
