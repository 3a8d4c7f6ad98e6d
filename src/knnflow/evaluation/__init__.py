"""Folds, the grid search, honest scores, and the evidence against a new model."""
