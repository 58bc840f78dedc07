"""On a worker: growing the tree from some of the columns."""

from __future__ import annotations

import pickle
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from distributed import get_worker, secede
from distributed.protocol.serialize import to_serialize
from distributed.utils import sync

from oxcart import _core
from oxcart.dask.loads import ColumnFacts, Columns, LabelFacts, Labels

if TYPE_CHECKING:
    from oxcart._core import _Params

TREE = "tree"
_REPORT_SECONDS = 0.25


class _Dismissed(Exception):
    """The fit is over, or goes on without this shard."""


class _Line:
    """Calls the hub through the worker's own connections, from any of its threads."""

    def __init__(self, fit: str, name: str) -> None:
        self._worker = get_worker()
        self._fit = fit
        self._name = name
        self._rounds = 0
        self._next_report = 0.0

    def all_gather(self, message: bytes) -> list[bytes]:
        sent = {"number": self._rounds, "message": to_serialize(message), "size": len(message)}
        others = self._call("gather", shard=self._name, **sent)
        if others is None:
            raise _Dismissed
        self._rounds += 1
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


def announce(fit: str, subject: str, load: Columns | Labels) -> None:
    """Tells the client of a load. Fetching a result could wait for ever on a dead worker."""
    _Line(fit, subject).post((load.facts, load.remarks))


@dataclass(frozen=True)
class Shard:
    """One task's share of a fit. ``features`` are the tree's numbers for ``columns``."""

    fit: str
    name: str
    columns: dict[int, ColumnFacts]
    features: list[int]
    n_features: int
    labels: LabelFacts
    params: _Params
    n_jobs: int | None

    def grow(self, columns: Columns, labels: Labels) -> None:
        self._check_unchanged(columns, labels)
        # Rebuilding a dead worker's columns needs this thread's place in the pool.
        secede()
        line = _Line(self.fit, self.name)
        # An array that has been sent or spilled may lie at any address.
        table = [np.require(columns.values[at], requirements="A") for at in self.columns]
        values = np.require(labels.values, requirements="A")
        weights = None if labels.weights is None else np.require(labels.weights, requirements="A")
        n_classes = [len(target.classes) for target in self.labels.targets if target.classes]
        with suppress(_Dismissed):
            line.report(0.0)
            tree = _core.fit_shard(
                table,
                self.features,
                self.n_features,
                (values, n_classes) if n_classes else values,
                weights,
                self.params,
                line.all_gather,
                self.n_jobs or get_worker().state.nthreads,
                line.report,
            )
            if self.features[0] == 0:
                _Line(self.fit, TREE).post(_core.encode_model(tree, None))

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
