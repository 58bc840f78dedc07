"""`Model`, `Forest` and `load`: thin fronts over prediction and rendering."""
