"""How a model does on rows whose outcomes are known: its scores, and a summary of each leaf."""
