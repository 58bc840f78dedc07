"""Finding the splits of a fitted tree that another sample would probably change."""

import numpy as np

from oxcart.data.tables.encoding import rows_of
from oxcart.data.tables.targets import targets_of
from oxcart.evaluation.splits import search_params, standings
from oxcart.fitting.choice import Pruned
from oxcart.fitting.settings import Settings
from oxcart.model.loading import AnyModel

_RESAMPLES = 40
# The searches of one resample read at most this many cells, so that they never hold up a fit.
_MOST_CELLS = 6_000_000


def with_support(model: AnyModel, pruned: Pruned, settings: Settings) -> AnyModel:
    """The model, with a record of its splits' support.

    Of a large table, only the smallest nodes are examined. Those are the likeliest to be shaky.
    If that would be under half of them, none is.
    """
    tree, nodes, validation = pruned.model.tree, pruned.model.nodes, pruned.validation
    n_rows, rows = int(nodes.n_node_samples[0]), validation.held_out_rows
    part = validation.training or validation.held_out[0]._replace(rows=rows)
    sizes = np.where(nodes.is_leaf | nodes.given, 0, nodes.n_node_samples)
    rising = np.sort(sizes)
    too_large = rising[rising.cumsum() * tree.n_features > _MOST_CELLS].min(initial=n_rows + 1)
    examined = (sizes > 0) & (sizes < too_large)
    # A cluster's client has all the rows only if the folds held them all out.
    if len(part.rows) < n_rows or 2 * examined.sum() <= np.count_nonzero(sizes):
        return model

    table, targets, weights, _, _ = validation.as_scored([part])[0]
    is_below = examined.copy()
    for node in range(1, len(nodes)):
        is_below[node] |= is_below[nodes.parent[node]]
    rows = rows if len(rows) == n_rows else part.rows
    if not examined[0]:
        rows = rows[is_below[tree.apply(table, settings.n_jobs)[rows]]]
    groups = validation.grouping.codes
    if groups is not None:
        groups = np.unique(groups[rows], return_inverse=True)[1].astype(np.uint32)
    weights = None if weights is None else weights[rows]
    problem = rows_of(table, rows), targets_of(targets, rows), weights, search_params(pruned.model)
    found = standings(
        pruned.model, problem, _RESAMPLES, settings.n_jobs, nodes=examined, rivals=0, groups=groups
    )
    support = tuple((it.node, round(it.support, 3)) for it in found if it.used and it.support >= 0)
    return type(model)(model._fitted, model.schema._replace(support=support))  # type: ignore[arg-type]
