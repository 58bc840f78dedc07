"""What a model is made of: its schema, nodes and conditions. It needs numpy alone."""

from importlib import import_module


def _from_bytes(data: bytes) -> object:
    """Every pickle of a model calls this by name, so it must stay here."""
    return import_module("oxcart.fronts.loading").from_bytes(data)
