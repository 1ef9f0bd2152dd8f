"""EM: training on labelled documents and on a pool that the model labels for itself."""
