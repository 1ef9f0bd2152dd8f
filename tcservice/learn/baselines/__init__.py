"""The classic learners that new methods are compared with. Each fit gives a `learn.scorer.Scorer`."""
