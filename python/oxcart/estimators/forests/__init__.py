"""The four forests of ``sklearn.ensemble``."""
