"""Learning from arrays: solvers, selection, folds, thresholds and measures."""
