"""Settings, presets, and the folders that knnflow uses.

Nothing is imported here, so that commands which need only a path start quickly.
"""
