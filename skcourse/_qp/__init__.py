"""Solvers for the quadratic programme behind support vector machines."""
