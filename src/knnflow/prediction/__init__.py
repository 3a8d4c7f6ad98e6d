"""Using a stored model: predictions, their explanations, and scores on labelled cases."""
