"""The promotion check: the evidence against making a new model live."""
