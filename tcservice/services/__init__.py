"""One use case per file. Each owns its transactions."""
