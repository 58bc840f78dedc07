"""Reading a tree or a forest from a file or a pickle."""

import os

from oxcart import _core
from oxcart.model.forest import Forest
from oxcart.model.tree import Model

AnyModel = Model | Forest


def from_bytes(data: bytes) -> AnyModel:
    """The model that the bytes of a model file hold."""
    fitted, schema = _core.decode_model(data)
    if schema is None:
        raise ValueError("the model is damaged or has been edited: it has no schema")
    return Forest(fitted, schema) if isinstance(fitted, _core.Forest) else Model(fitted, schema)


def load(path: str | os.PathLike[str]) -> Model | Forest:
    """Read a model file, which holds one tree or a forest.

    Loading runs no code from the file, and checks all of it.

    Parameters
    ----------
    path
        A file that ``save`` or the command line wrote.

    Raises
    ------
    ValueError
        If the file is truncated, edited, malformed or from a newer oxcart.

    Examples
    --------
    >>> import oxcart
    >>> oxcart.DecisionTreeRegressor().fit([[1], [2]], [10, 20]).save("tree.json")
    >>> oxcart.load("tree.json").predict_one([2])
    20.0
    """
    with open(os.fspath(path), "rb") as file:
        try:
            if os.fstat(file.fileno()).st_size > _core.MAX_FILE_BYTES:
                raise ValueError(f"a model file is limited to {_core.MAX_FILE_BYTES} bytes")
            # Some other large file is refused by its first bytes.
            start, signature = file.peek(), _core.BINARY_SIGNATURE
            is_json = start.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"")
            is_binary = signature.startswith(start[: len(signature)])
            return from_bytes(file.read() if is_json or is_binary else start)
        except ValueError as error:
            raise ValueError(f"Cannot load {os.fspath(path)}: {error}") from None
