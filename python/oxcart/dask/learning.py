"""On the client: `fit_model` and `fit_pruned`, for a table that a cluster has loaded."""

from oxcart.dask.driver import ClusterFit, Loaded
from oxcart.dask.shard import Growth
from oxcart.fitting.problem import Progress, shrunken
from oxcart.fitting.pruning import (
    Candidate,
    Pruned,
    checked_scoring,
    choose,
    leaf_sizes,
    try_leaf_sizes,
)
from oxcart.fitting.settings import Settings, core_params
from oxcart.fronts.model import Model


def fit_model(
    cluster: ClusterFit, loaded: Loaded, settings: Settings, named: bool, progress: Progress = None
) -> Model:
    """Grow one tree."""
    schema = loaded.schema(named)
    growth = Growth(core_params(settings, loaded.labels.n_rows, schema))
    (tree,) = cluster.grow(loaded, [growth], settings.n_jobs, progress)
    return Model(shrunken(tree, settings), schema)


def fit_pruned(
    cluster: ClusterFit,
    loaded: Loaded,
    settings: Settings,
    named: bool,
    progress: Progress = None,
    *,
    cv: int | str = "auto",
    rule: str | None = "1se",
    scoring: str | None = None,
) -> Pruned:
    """Grow the trees of all rows and of each fold on the workers, and choose on the client."""
    schema, n_rows = loaded.schema(named), loaded.labels.n_rows
    scoring = checked_scoring(scoring, settings)
    folds, held_out = cluster.deal_folds(loaded, settings, cv)
    rounds = leaf_sizes(settings, n_rows, folds.n_weighted)
    sizes = [size for sizes in rounds for size in sizes]
    growths = [
        Growth(params, rows)
        for size in sizes
        for params in [
            core_params(settings._replace(ccp_alpha=0.0, min_samples_leaf=size), n_rows, schema)
        ]
        for rows in [None, *folds.rows]
    ]
    # The workers grow once, so they also grow the rounds that turn out not to be needed.
    trees = iter(cluster.grow(loaded, growths, settings.n_jobs, progress))
    grown = {size: Candidate(size, next(trees), [next(trees) for _ in held_out]) for size in sizes}

    def best(candidates: list[Candidate]) -> Pruned:
        return choose(candidates, held_out, schema, settings, rule=rule, scoring=scoring)

    return try_leaf_sizes(rounds, lambda sizes, _: [grown[size] for size in sizes], best, None)
