"""Text to sparse vectors: tokens, n-grams, MeSH concepts, counts and weights."""
