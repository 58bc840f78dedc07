"""Fitting files that the workers read themselves, as ``oxcart fit --scheduler`` does."""
