"""Running use cases as jobs. PostgreSQL decides what runs; Redis only wakes the workers."""
