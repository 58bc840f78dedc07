"""What a model is made of: its schema, nodes and conditions. It needs numpy alone."""

import oxcart


def _from_bytes(data: bytes) -> object:
    """Pickles of version 0.1 call this by name."""
    return oxcart.fronts.model._from_bytes(data)
