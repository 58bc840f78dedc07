"""From a file to a model with its scores: all that ``oxcart fit`` computes."""
