"""On the scheduler: where the shards of a fit meet each other and their client.

The scheduler outlives any worker, so it keeps the messages that a rebuilt shard catches up on.
It never opens them.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypedDict

from distributed import Scheduler, SchedulerPlugin, Status

EVENT_TOPIC = "oxcart"
_POLL_SECONDS = 0.2


class WorkerInfo(TypedDict):
    threads: int
    memory_limit: int
    """In bytes; 0 for none."""
    paused: bool


class News(TypedDict):
    """``posts`` and ``departed`` hold what has happened since the client last asked."""

    posts: dict[str, Any]
    departed: list[str]
    workers: dict[str, WorkerInfo]
    loaded: float
    grown: dict[str, float]


class Exchange:
    """Rounds in which each shard gives one message and gets all the others'."""

    def __init__(self) -> None:
        self.shards: set[str] = set()
        self.round_bytes: list[int] = []
        self._rounds: list[dict[str, Any]] = []
        self._open: dict[str, tuple[Any, int]] = {}
        self._changed = asyncio.Event()

    async def gather(self, shard: str, number: int, message: Any, size: int) -> list[Any] | None:
        """The others' messages in round ``number``, or None once ``shard`` is not wanted."""
        if shard in self.shards and number == len(self._rounds):
            self._open[shard] = message, size
            if len(self._open) == len(self.shards):
                self._rounds.append({sender: sent for sender, (sent, _) in self._open.items()})
                self.round_bytes.append(sum(size for _, size in self._open.values()))
                self._open = {}
                self._wake()
        while shard in self.shards and number >= len(self._rounds):
            await self._changed.wait()
        if shard not in self.shards:
            return None
        return [sent for sender, sent in self._rounds[number].items() if sender != shard]

    def seat(self, shards: Sequence[str]) -> None:
        """From now on, a round needs just these shards. The others are sent away."""
        self.shards = set(shards)
        self._open = {shard: sent for shard, sent in self._open.items() if shard in self.shards}
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


class _Fit:
    def __init__(self, client: str) -> None:
        self.client = client
        self.exchange = Exchange()
        self.posts: dict[str, Any] = {}
        self.departed: list[str] = []
        self.grown: dict[str, float] = {}
        self.has_news = asyncio.Event()


class Hub(SchedulerPlugin):
    """Adds a handler ``oxcart_NAME`` to the scheduler for each call below."""

    name = "oxcart-hub"
    idempotent = True

    def __init__(self) -> None:
        self.fits: dict[str, _Fit] = {}

    async def start(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        calls = (self.begin, self.seat, self.news, self.end, self.gather, self.report, self.post)
        scheduler.handlers.update({f"oxcart_{call.__name__}": call for call in calls})

    def remove_worker(self, scheduler: Scheduler, worker: str, **_: Any) -> None:
        for state in self.fits.values():
            state.departed.append(worker)
            state.has_news.set()

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        for fit in [fit for fit, state in self.fits.items() if state.client == client]:
            self.end(fit)

    def valid_workers_downscaling(self, scheduler: Scheduler, workers: list[Any]) -> list[Any]:
        """An adaptive cluster must not retire a worker that only waits for a fit's next step."""
        return [] if self.fits else workers

    def begin(self, fit: str, client: str) -> None:
        self.fits[fit] = _Fit(client)
        self.fits[fit].has_news.set()

    def seat(self, fit: str, shards: Sequence[str]) -> None:
        if state := self.fits.get(fit):
            state.exchange.seat(shards)

    async def news(self, fit: str, loading: Sequence[str]) -> News | None:
        """Waits a moment for news. ``loading`` are the keys of the tasks that join columns."""
        if not (state := self.fits.get(fit)):
            return None
        with suppress(TimeoutError):
            await asyncio.wait_for(state.has_news.wait(), _POLL_SECONDS)
        news = News(
            posts=state.posts,
            departed=state.departed,
            workers={
                address: WorkerInfo(
                    threads=worker.nthreads,
                    memory_limit=worker.memory_limit or 0,
                    paused=worker.status == Status.paused,
                )
                for address, worker in self._scheduler.workers.items()
                if worker.status in (Status.running, Status.paused)
            },
            loaded=self._share_ready(loading),
            grown=dict(state.grown),
        )
        state.posts, state.departed = {}, []
        state.has_news.clear()
        return news

    def end(self, fit: str) -> None:
        if state := self.fits.pop(fit, None):
            state.exchange.seat([])
            self._scheduler.log_event(EVENT_TOPIC, {"round_bytes": state.exchange.round_bytes})

    async def gather(
        self, fit: str, shard: str, number: int, message: Any, size: int
    ) -> list[Any] | None:
        state = self.fits.get(fit)
        return await state.exchange.gather(shard, number, message, size) if state else None

    def report(self, fit: str, shard: str, share: float) -> bool:
        """Notes a shard's progress, and tells whether it should go on."""
        if not (state := self.fits.get(fit)):
            return False
        state.grown[shard] = share
        return shard in state.exchange.shards

    def post(self, fit: str, subject: str, content: Any) -> None:
        if state := self.fits.get(fit):
            state.posts[subject] = content
            state.has_news.set()

    def _share_ready(self, keys: Sequence[str]) -> float:
        tasks = [task for task in map(self._scheduler.tasks.get, keys) if task]
        inputs = sum(len(task.dependencies) for task in tasks)
        return 1 - sum(len(task.waiting_on or ()) for task in tasks) / inputs if inputs else 0.0
