"""Pictures of trees, drawn with matplotlib."""
