"""A training table before anything is known about it: its sources' cells, stacked by name."""
