"""Users' frames, arrays, rows and files, as the floats that a tree sees."""
