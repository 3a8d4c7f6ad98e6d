"""Runs on disk. Only the modules that hold arrays import a numeric library."""
