"""NLM's feed, as a folder or over HTTP: what it lists, and getting a file whole."""
