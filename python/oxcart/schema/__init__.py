"""What a model is made of: its columns, targets, nodes and conditions. It needs numpy alone."""
