"""A package, so that the cluster that its tests share stops when they are done."""
