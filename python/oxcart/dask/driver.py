"""On the client: starting the shards of a fit, and replacing those whose workers die."""

from __future__ import annotations

import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import dask
from dask.delayed import Delayed
from distributed import Client, Future, futures_of
from numpy.typing import NDArray

from oxcart import _core
from oxcart.dask.counts import Repeated, add_keys, post_kind
from oxcart.dask.graph import call_on
from oxcart.dask.loads import ColumnFacts, LabelFacts, SpreadTable, part_positions
from oxcart.dask.placement import place, shortage
from oxcart.dask.shard import TREES, Growth, Shard, announce
from oxcart.dask.validation import MOST_HELD_OUT_CELLS, Folds, add_facts, assign_folds, send_rows
from oxcart.dask.watch import MORE_MEMORY, PATIENCE_SECONDS, Watch
from oxcart.fitting.problem import weight_kind
from oxcart.fitting.settings import Settings
from oxcart.progress import Progress
from oxcart.schema.types import Schema


class Loaded(NamedTuple):
    """What the workers found. ``columns`` rise by position, and lack any that were left out."""

    columns: dict[int, ColumnFacts]
    labels: LabelFacts
    column_remarks: list[Any]
    label_remarks: Any

    def schema(self, named: bool) -> Schema:
        columns = tuple(facts.column for facts in self.columns.values() if not facts.column.part)
        return Schema(columns, self.labels.targets, named)

    def features(self, positions: Iterable[int]) -> dict[int, int]:
        """The tree's number for each of the columns at these positions, and for their parts."""
        feature_of = {position: feature for feature, position in enumerate(self.columns)}
        return {position: feature_of[position] for position in _with_parts(positions, self.columns)}


def _with_parts(positions: Iterable[int], columns: dict[int, ColumnFacts]) -> list[int]:
    return sorted(it for at in positions for it in (at, *part_positions(at, columns[at].column)))


class _Holding(NamedTuple):
    """Some columns on a worker. ``futures`` are their load, then the tasks that use it."""

    worker: str
    positions: list[int]
    futures: list[Future[Any]]


class ClusterFit:
    """`load` and `repeat_counts`, then `assign_folds` if the fit is cross-validated, then `grow`.

    However the ``with`` block ends, the workers stop and free their memory.
    """

    def __init__(self, client: Client, table: SpreadTable) -> None:
        self._client = client
        self._table = table
        self._watch = Watch(client)
        self._holdings: dict[str, _Holding] = {}
        self._label_futures: list[Future[Any]] = []
        self._losses: Counter[int] = Counter()
        self._rounds = 0

    def __enter__(self) -> Self:
        self._watch.begin()
        return self

    def __exit__(self, *_: object) -> None:
        self._watch.end()
        self._release_all()

    def load(self, progress: Progress = None) -> Loaded:
        """Turn partitions of rows into whole columns on their workers."""
        while (loaded := self._try_to_load(progress)) is None:
            self._count_loss(range(self._table.n_columns))
            self._release_all()
        for facts in loaded.columns.values():
            if facts.n_rows != loaded.labels.n_rows:
                raise ValueError(
                    f"Number of labels={loaded.labels.n_rows} does not match "
                    f"number of samples={facts.n_rows}."
                )
        for holding in self._holdings.values():
            holding.positions[:] = [at for at in holding.positions if at in loaded.columns]
        self._release([name for name, held in self._holdings.items() if not held.positions])
        if problem := self._shortage({}, loaded.columns):
            raise MemoryError(f"{problem} {MORE_MEMORY}")
        return loaded

    def _try_to_load(self, progress: Progress) -> Loaded | None:
        """None if any worker leaves: what Dask computes again may come in another row order."""
        watch = self._watch
        watch.update()
        placed = self._place(range(self._table.n_columns), {})
        columns = [self._table.columns(positions, worker) for worker, positions in placed.items()]
        loads = [*columns, self._table.labels()]
        names = [_new_name() for _ in loads]
        notices = [
            call_on(worker, partial(announce, watch.fit, name), load)
            for worker, name, load in zip([*placed, min(placed)], names, loads, strict=True)
        ]
        # In one graph, so that each partition is computed once, and dropped when it has been cut.
        futures = self._start([*loads, *notices])
        *pairs, self._label_futures = (futures[at :: len(loads)] for at in range(len(loads)))
        self._holdings = {
            name: _Holding(worker, positions, pair)
            for name, (worker, positions), pair in zip(names, placed.items(), pairs, strict=False)
        }
        while not all(name in watch.posts for name in names):
            if watch.update(futures[: len(loads)]):
                return None
            watch.check(futures, placed)
            if progress:
                progress(watch.loaded)
        *posts, (labels, label_remarks) = (watch.posts.pop(name) for name in names)
        found = {position: facts for held, _ in posts for position, facts in held.items()}
        remarks = [remark for _, remark in posts]
        return Loaded(dict(sorted(found.items())), labels, remarks, label_remarks)

    def repeat_counts(
        self, loaded: Loaded, settings: Settings, *, holds_out: bool
    ) -> tuple[Loaded, str | None]:
        """Find the kind of the weights and, for counts, load the rows that they stand for."""

        def start_inferring() -> dict[str, Future[Any]]:
            name, (worker, keys) = _new_name(), self._pass_round(add_keys, loaded, settings)
            task = partial(post_kind, self._watch.fit, name, settings.n_jobs)
            return {name: self._submit(task, worker, self._label_futures[0], keys)}

        def infer() -> str:
            return str(self._collect(start_inferring, loaded)[0])

        columns, labels = loaded.schema(True).columns, loaded.labels
        kind = weight_kind(settings, columns, holds_out, labels.may_be_counts, infer)
        if kind == "counts" and labels.has_weights:
            self._release_all()
            self._table = Repeated(self._table, len(columns), settings)
            loaded = self.load()
        return loaded, kind

    def assign_folds(
        self, loaded: Loaded, settings: Settings, cv: int | str
    ) -> tuple[Folds, list[NDArray[Any]]]:
        """Choose the rows that each fold holds out, and bring their columns to the client."""
        fit, most_rows = self._watch.fit, max(1, MOST_HELD_OUT_CELLS // len(loaded.columns))

        def start() -> dict[str, Future[Any]]:
            name, (worker, facts) = _new_name(), self._pass_round(add_facts, loaded, settings)
            assign = partial(assign_folds, fit, name, settings, cv, most_rows)
            rows = self._submit(assign, worker, self._label_futures[0], facts)
            tasks = {name: rows}
            for worker, positions, futures in self._holdings.values():
                send = partial(send_rows, fit, name := _new_name(), [*loaded.features(positions)])
                tasks[name] = self._submit(send, worker, futures[0], rows)
            return tasks

        folds, *posts = self._collect(start, loaded)
        columns = {position: rows for held in posts for position, rows in held.items()}
        return folds, [columns[position] for position in loaded.columns]

    def _collect(self, start: Callable[[], dict[str, Future[Any]]], loaded: Loaded) -> list[Any]:
        """What the tasks post under their names. They ``start`` again if a worker is lost."""
        watch = self._watch
        while True:
            tasks = start()
            try:
                lost: list[int] = []
                while not (lost or all(name in watch.posts for name in tasks)):
                    watch.check(tasks.values(), [held.worker for held in self._holdings.values()])
                    lost = self._release_from(watch.update())
            finally:
                for future in tasks.values():
                    future.release()
            if not lost:
                return [watch.posts.pop(name) for name in tasks]
            self._rebuild(lost, loaded.columns)

    def _pass_round(
        self, add: Callable[..., Any], loaded: Loaded, settings: Settings
    ) -> tuple[str, Future[Any]]:
        """A sum over all columns for each row, and the worker that ends up with it.

        The sum passes from worker to worker, so that none holds more than two of them.
        """
        total: Any = None
        for worker, positions, futures in self._holdings.values():
            task = partial(add, loaded.features(positions), settings.n_jobs)
            total = self._submit(task, worker, futures[0], self._label_futures[0], total)
        return worker, total

    def _submit(self, task: Callable[..., Any], worker: str, *inputs: Any) -> Future[Any]:
        key = f"oxcart-folds-{uuid.uuid4().hex}"
        return self._client.submit(task, *inputs, key=key, workers=[worker])

    def grow(
        self, loaded: Loaded, growths: list[Growth], n_jobs: int | None, progress: Progress = None
    ) -> list[_core.Tree]:
        """Grow a tree for each of the ``growths``, from the columns that `load` found."""
        watch = self._watch

        def shard(name: str, positions: Sequence[int]) -> Shard:
            return Shard(
                fit=watch.fit,
                name=name,
                columns={
                    position: loaded.columns[position] for position in loaded.features(positions)
                },
                features=list(loaded.features(positions).values()),
                n_features=len(loaded.columns),
                labels=loaded.labels,
                growths=growths,
                n_jobs=n_jobs,
                first_round=self._rounds,
            )

        # A shard's name is the key of its task, which an earlier call may have used.
        self._holdings = {_new_name(): held for held in self._holdings.values()}
        self._launch(list(self._holdings), shard)
        while True:
            departed = watch.update()
            if TREES in watch.posts:
                trees, self._rounds = watch.posts.pop(TREES)
                return list(trees)
            if lost := self._release_from(departed):
                self._launch(self._rebuild(lost, loaded.columns), shard)
            unstarted = {
                held.worker for name, held in self._holdings.items() if name not in watch.grown
            }
            watch.check(self._futures(), unstarted)
            if progress:
                progress(max(watch.grown.values(), default=0.0))

    def _launch(self, names: list[str], shard: Callable[[str, Sequence[int]], Shard]) -> None:
        self._watch.seat(self._holdings)
        for name in names:
            worker, positions, futures = self._holdings[name]
            task = shard(name, positions).grow
            loads = futures[0], self._label_futures[0]
            futures.append(self._client.submit(task, *loads, key=name, workers=[worker]))

    def _rebuild(self, lost: list[int], columns: dict[int, ColumnFacts]) -> list[str]:
        """Start loading the ``lost`` columns on the workers that are left."""
        placed = self._place(lost, columns)
        loads = [self._table.columns(positions, worker) for worker, positions in placed.items()]
        rebuilt = {
            _new_name(): _Holding(worker, positions, [future])
            for (worker, positions), future in zip(placed.items(), self._start(loads), strict=True)
        }
        self._holdings |= rebuilt
        return list(rebuilt)

    def _place(
        self, positions: Iterable[int], columns: dict[int, ColumnFacts]
    ) -> dict[str, list[int]]:
        """Waits a while, if need be, for workers with room for ``columns``, as far as known."""
        positions, deadline = list(positions), time.monotonic() + PATIENCE_SECONDS
        demand: Future[Any] | None = None
        while True:
            failure: Exception = TimeoutError("The Dask cluster has no workers.")
            if workers := self._watch.workers:
                holdings = self._holdings.values()
                held = Counter(one.worker for one in holdings for _ in one.positions)
                placed = place(positions, workers, held)
                if not (problem := columns and self._shortage(placed, columns)):
                    return placed
                failure = MemoryError(f"A worker died, and none took its place. {problem}")
            elif demand is None or demand.done():
                # An adaptive cluster starts a worker only when a task is waiting for one.
                demand = self._client.submit(int, key=f"oxcart-wake-{uuid.uuid4().hex}")
            if time.monotonic() > deadline:
                if demand is not None:
                    demand.release()
                raise failure
            positions += self._release_from(self._watch.update())

    def _shortage(self, added: dict[str, list[int]], columns: dict[int, ColumnFacts]) -> str | None:
        shards = [(held.worker, held.positions) for held in self._holdings.values()]
        facts = [
            (worker, [columns[at] for at in _with_parts(own, columns)])
            for worker, own in [*shards, *added.items()]
        ]
        return shortage(facts, self._watch.workers)

    def _release_from(self, workers: Collection[str]) -> list[int]:
        """Give up the columns that were on ``workers``, and tell which they are."""
        names = [name for name, held in self._holdings.items() if held.worker in workers]
        lost = [position for name in names for position in self._holdings[name].positions]
        self._release(names)
        self._count_loss(lost)
        return lost

    def _count_loss(self, positions: Collection[int]) -> None:
        self._losses.update(positions)
        deaths = max(self._losses.values(), default=0)
        if deaths > dask.config.get("distributed.scheduler.allowed-failures"):
            raise MemoryError(
                f"Workers died {deaths} times while they held the same columns, most likely for "
                f"lack of memory: their logs will tell. {MORE_MEMORY}"
            )

    def _start(self, tasks: list[Delayed]) -> list[Future[Any]]:
        started = self._client.persist(tasks, optimize_graph=False)
        return [futures_of(task)[0] for task in started]

    def _futures(self) -> list[Future[Any]]:
        held = [future for holding in self._holdings.values() for future in holding.futures]
        return [*self._label_futures, *held]

    def _release(self, names: Iterable[str]) -> None:
        for name in names:
            for future in self._holdings.pop(name).futures:
                future.release()

    def _release_all(self) -> None:
        for future in self._futures():
            future.release()
        self._holdings, self._label_futures = {}, []


def _new_name() -> str:
    return f"oxcart-shard-{uuid.uuid4().hex}"
