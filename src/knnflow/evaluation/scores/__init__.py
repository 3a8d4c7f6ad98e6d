"""Honest scores: nested folds, baselines and intervals."""
