"""The parameters that a cluster refuses."""

from oxcart.fitting.settings import Settings, count_features


def unsupported(settings: Settings, n_columns: int) -> list[str]:
    """The names of the settings that a fit on a cluster would not obey."""
    used = {
        "splitter": settings.splitter != "best",
        "max_features": count_features(settings.max_features, n_columns) < n_columns,
        "monotonic_cst": settings.monotonic_cst is not None,
        "search": settings.search != "greedy",
    }
    return [name for name, is_used in used.items() if is_used]
