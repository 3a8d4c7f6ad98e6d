"""Working out a table's `TableSpec` from its cells, the settings and the live run's spec."""
