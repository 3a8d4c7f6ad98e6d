"""A run in words and charts: the HTML page, and what Prefect and the terminal show of it."""
