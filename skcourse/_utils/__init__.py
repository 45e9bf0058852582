"""What every family shares: the base estimator, validation, weights, threads and pairwise work."""
