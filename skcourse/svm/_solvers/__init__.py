"""The solvers of the SVMs. Start with `problem`, and go on to `route`."""
