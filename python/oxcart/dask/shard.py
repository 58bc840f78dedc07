"""On a worker: growing trees from some of the columns."""

from __future__ import annotations

import pickle
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from distributed import get_worker, secede
from distributed.protocol.serialize import to_serialize
from distributed.utils import sync

from oxcart import _core
from oxcart.dask.loads import ColumnFacts, Columns, LabelFacts, Labels, aligned
from oxcart.fitting.extremes import Extremes, winsorized

if TYPE_CHECKING:
    from oxcart._core import _Params
    from oxcart.data.tables.keys import Rows

TREES = "trees"
_REPORT_SECONDS = 0.25


class _Dismissed(Exception):
    """The fit is over, or goes on without this shard."""


class _HubConnection:
    """Calls the hub through the worker's own connections, from any of its threads."""

    def __init__(self, fit: str, name: str, rounds: int = 0) -> None:
        self._worker = get_worker()
        self._fit = fit
        self._name = name
        self.rounds = rounds
        self._next_report = 0.0

    def all_gather(self, message: bytes) -> list[bytes]:
        sent = {"number": self.rounds, "message": to_serialize(message), "size": len(message)}
        others = self._call("gather", shard=self._name, **sent)
        if others is None:
            raise _Dismissed
        self.rounds += 1
        return [message, *others]

    def report(self, share: float) -> None:
        if time.monotonic() < self._next_report:
            return
        if not self._call("report", shard=self._name, share=share):
            raise _Dismissed
        self._next_report = time.monotonic() + _REPORT_SECONDS

    def post(self, content: object) -> None:
        self._call("post", subject=self._name, content=to_serialize(pickle.dumps(content)))

    def _call(self, name: str, **arguments: Any) -> Any:
        handler = getattr(self._worker.scheduler, f"oxcart_{name}")
        return sync(self._worker.loop, handler, fit=self._fit, **arguments)


def post(fit: str, subject: str, content: object) -> None:
    """Send ``content`` to the client. Fetching a result could wait for ever on a dead worker."""
    _HubConnection(fit, subject).post(content)


def announce(fit: str, subject: str, load: Columns | Labels) -> None:
    """Tell the client what has been loaded."""
    post(fit, subject, (load.facts, load.remarks))


def thread_count(n_jobs: int | None) -> int:
    """``n_jobs``, which by default is all of this worker's threads."""
    return n_jobs or int(get_worker().state.nthreads)


class Growth(NamedTuple):
    """One tree to grow, from all rows but ``held_out``, with any ``extremes`` winsorized."""

    params: _Params
    held_out: Rows | None = None
    extremes: Extremes | None = None


@dataclass(frozen=True)
class Shard:
    """One task's share of a fit. ``features`` are the tree's numbers for ``columns``."""

    fit: str
    name: str
    columns: dict[int, ColumnFacts]
    features: list[int]
    n_features: int
    labels: LabelFacts
    growths: list[Growth]
    n_jobs: int | None
    first_round: int
    """How many rounds the fit's earlier trees took."""

    def grow(self, columns: Columns, labels: Labels) -> None:
        """Grow each tree in step with the other shards. The first shard posts them."""
        self._check_unchanged(columns, labels)
        # Rebuilding a dead worker's columns needs this thread's place in the pool.
        secede()
        hub = _HubConnection(self.fit, self.name, self.first_round)
        table = [aligned(columns.values[position]) for position in self.columns]
        targets, weights = labels.for_core()
        trees: list[_core.Tree] = []

        def report(share: float) -> None:
            hub.report((len(trees) + share) / len(self.growths))

        with suppress(_Dismissed):
            report(0.0)
            for params, held_out, extremes in self.growths:
                own_weights = weights
                if held_out is not None:
                    own_weights = np.ones(self.labels.n_rows) if weights is None else weights.copy()
                    own_weights[held_out] = 0
                problem = table, winsorized(targets, extremes), own_weights, params
                shard = self.features, self.n_features, hub.all_gather
                trees.append(_core.fit_shard(problem, *shard, thread_count(self.n_jobs), report))
            if self.features[0] == 0:
                post(self.fit, TREES, (trees, hub.rounds))

    def _check_unchanged(self, columns: Columns, labels: Labels) -> None:
        changed = [
            f"column {facts.column.name!r}"
            for position, facts in self.columns.items()
            if columns.facts.get(position) != facts
        ]
        if labels.facts != self.labels:
            changed.append("y or sample_weight")
        if changed:
            raise ValueError(
                f"A worker died, and {changed[0]} came out differently when it was computed "
                "again. The data changed, or its rows have no fixed order, as after a shuffle or "
                "a merge. Write it to Parquet, and fit from those files."
            )
