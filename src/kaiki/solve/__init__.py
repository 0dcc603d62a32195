"""Finding the estimates: Newton's method, factorization and rank, separation, theta and Firth's penalty."""
