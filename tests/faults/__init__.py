"""The fault harness: a fixed scenario, run undisturbed and under seeded faults, must leave the same database."""
