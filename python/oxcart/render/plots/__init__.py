"""Pictures of trees, drawn with matplotlib."""


def require_matplotlib(caller: str) -> None:
    """Say how to get matplotlib, if it is absent."""
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError(
            f"{caller} requires matplotlib: install it, or oxcart with its `plot` extra"
        ) from error
