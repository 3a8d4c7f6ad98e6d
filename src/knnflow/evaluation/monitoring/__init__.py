"""How a live model does on the cases that came after it."""
