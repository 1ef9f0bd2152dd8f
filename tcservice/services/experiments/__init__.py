"""Running experiments as jobs, and reading their results."""
