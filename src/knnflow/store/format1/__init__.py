"""Reading what release 0.1.0 stored. Nothing here writes that format."""
