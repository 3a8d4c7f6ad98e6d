"""What a cell means: a number, a date, a missing value, or the same value as another cell."""
