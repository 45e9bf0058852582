"""What every family shares: validation, compiling, threads and pairwise work."""
