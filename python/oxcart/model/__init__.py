"""What a model is made of: its schema, nodes and conditions. It needs numpy alone."""

from importlib import import_module


def _from_bytes(data: bytes) -> object:
    """Pickles of version 0.1 call this by name."""
    return import_module("oxcart.fronts.model")._from_bytes(data)
