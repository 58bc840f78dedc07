"""On the client: following a fit's tasks and workers through the hub."""

import pickle
import time
import uuid
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

from distributed import Client, Future

from oxcart.dask.hub import Hub, News, WorkerInfo

PATIENCE_SECONDS = 120
MORE_MEMORY = "Add workers, or give each more memory."


class Watch:
    """One fit at the hub, and what is known of it as of the last `update`."""

    def __init__(self, client: Client) -> None:
        self.fit = uuid.uuid4().hex
        self.posts: dict[str, Any] = {}
        self.workers: dict[str, WorkerInfo] = {}
        self.loaded = 0.0
        self.grown: dict[str, float] = {}
        self._client = client
        self._paused_since: dict[str, float] = {}

    def begin(self) -> None:
        self._client.register_plugin(Hub())
        self._call("begin", client=self._client.id)

    def end(self) -> None:
        """Stops the shards. The hub does so by itself for a client that has gone."""
        with suppress(OSError):
            self._call("end")

    def seat(self, shards: Iterable[str]) -> None:
        self._call("seat", shards=list(shards))

    def update(self, loading: Sequence[Future[Any]] = ()) -> set[str]:
        """Waits a moment for news, and gives the workers that have left since the last call."""
        news: News | None = self._call("news", loading=[future.key for future in loading])
        if news is None:
            raise ConnectionError("The Dask scheduler has dropped this fit, or has restarted.")
        self.posts |= {subject: pickle.loads(post) for subject, post in news["posts"].items()}
        self.workers, self.loaded, self.grown = news["workers"], news["loaded"], news["grown"]
        return set(news["departed"])

    def check(self, futures: Iterable[Future[Any]], awaited: Collection[str]) -> None:
        """Raises a task's error, or says that one of the ``awaited`` workers will never go on."""
        for future in futures:
            if future.status in ("error", "cancelled"):
                future.result()
        now = time.monotonic()
        self._paused_since = {
            address: self._paused_since.get(address, now)
            for address, worker in self.workers.items()
            if worker["paused"] and address in awaited
        }
        for address, since in self._paused_since.items():
            if now - since > PATIENCE_SECONDS:
                raise MemoryError(
                    f"Worker {address} has been paused for {PATIENCE_SECONDS} seconds, because "
                    f"its memory is nearly full. {MORE_MEMORY}"
                )

    def _call(self, name: str, **arguments: Any) -> Any:
        if self._client.scheduler is None:
            raise ConnectionError("The Dask client is closed, or has lost its scheduler.")
        handler = getattr(self._client.scheduler, f"oxcart_{name}")
        return self._client.sync(handler, fit=self.fit, **arguments)
