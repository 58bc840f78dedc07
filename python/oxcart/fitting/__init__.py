"""From a user's X, y and parameters to a fitted model. Nothing here imports scikit-learn."""
