"""On the client: `fit_model` and `fit_pruned`, for a table that a cluster has loaded."""

from functools import partial
from typing import TYPE_CHECKING

from oxcart._core import Tree
from oxcart.dask.driver import ClusterFit, Loaded
from oxcart.dask.shard import Growth
from oxcart.fitting.choice import Chooser, Pruned
from oxcart.fitting.problem import finished
from oxcart.fitting.pruning import checked_scoring, finish, leaf_sizes, refit_params, try_leaf_sizes
from oxcart.fitting.settings import Settings, core_params, count_features, with_search
from oxcart.model.tree import Model
from oxcart.progress import Progress

if TYPE_CHECKING:
    from oxcart._core import _Given


def unsupported(settings: Settings, n_columns: int) -> list[str]:
    """The names of the settings that a fit on a cluster would not obey."""
    used = {
        "splitter": settings.splitter != "best",
        "max_features": count_features(settings.max_features, n_columns) < n_columns,
        "monotonic_cst": settings.monotonic_cst is not None,
        "search": settings.search != "greedy",
        "structure": settings.structure is not None,
    }
    return [name for name, is_used in used.items() if is_used]


def fit_model(
    cluster: ClusterFit, loaded: Loaded, settings: Settings, named: bool, progress: Progress = None
) -> tuple[Model, str | None]:
    """Grow one tree. Also tells what its weights were taken for."""
    loaded, weight_kind = cluster.repeat_counts(loaded, settings, holds_out=False)
    schema = loaded.schema(named)
    params = core_params(settings, loaded.labels.n_rows, schema)
    (tree,) = cluster.grow(loaded, [Growth(params)], settings.n_jobs, progress)
    return Model(finished(tree, settings), with_search(schema, params)), weight_kind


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
    scoring = checked_scoring(scoring, settings)
    loaded, weight_kind = cluster.repeat_counts(loaded, settings, holds_out=True)
    settings = settings._replace(weight_kind=weight_kind or "auto")
    schema, n_rows = loaded.schema(named), loaded.labels.n_rows
    folds, table = cluster.assign_folds(loaded, settings, cv)
    rounds = leaf_sizes(settings, n_rows, folds.n_weighted)
    sizes = [size for sizes in rounds for size in sizes]
    every = [None, *folds.left_out]
    growths = [
        Growth(params, rows, folds.extremes)
        for size in sizes
        for params in [
            core_params(settings._replace(ccp_alpha=0.0, min_samples_leaf=size), n_rows, schema)
        ]
        for rows in every
    ]
    # The workers grow the folds once, so they also grow the rounds that turn out not to be needed.
    trees = iter(cluster.grow(loaded, growths, settings.n_jobs, progress))
    chooser = Chooser(folds.validation(table, weight_kind), schema, settings, scoring)
    grown = {size: chooser.candidate(size, [next(trees) for _ in every]) for size in sizes}
    best = partial(chooser.choose, rule=rule)
    pruned = try_leaf_sizes(rounds, lambda sizes, _: [grown[size] for size in sizes], best, None)
    params = growths[0].params

    def regrow(structure: "list[_Given]") -> Tree:
        growth = Growth(refit_params(params, structure), None, folds.extremes)
        return cluster.grow(loaded, [growth], settings.n_jobs)[0]

    return finish(chooser, pruned, settings, params, regrow)
