"""One module for each family. Each has ``jobs()``, which lists `benchmarks.job.Job`."""
