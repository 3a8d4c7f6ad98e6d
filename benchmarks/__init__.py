"""knnflow measured side by side with its peers. Run one with `python -m benchmarks.NAME`."""
