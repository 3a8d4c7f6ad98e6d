"""Forgetting patients: finding their rows, refitting the live model, and erasing old runs."""
