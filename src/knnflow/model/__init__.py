"""Everything that is learned from training rows, and the fitted model that it adds up to."""
