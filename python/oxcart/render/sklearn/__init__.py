"""A tree as scikit-learn's exporters write it. These take scikit-learn's own trees too."""
