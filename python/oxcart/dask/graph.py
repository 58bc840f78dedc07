"""Tasks that join many pieces, or must run on one worker.

Given a list of tasks, `delayed` rebuilds the graph that leads up to them. Under `dask.annotate`
that pins the user's own tasks too, which could then never run again once their worker is dead.
"""

import uuid
from collections.abc import Callable
from typing import Any

from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.typing import Key
from dask.utils import funcname


def join_anywhere(join: Callable[..., Any], *groups: list[Delayed]) -> Delayed:
    """The task that calls ``join`` with a list for each group of pieces."""
    name = _new_name(join)
    task = (join, *([piece.key for piece in group] for group in groups))
    inputs = [piece for group in groups for piece in group]
    return _on_top(name, MaterializedLayer({name: task}), inputs)


def call_on(worker: str, function: Callable[..., Any], *arguments: Delayed) -> Delayed:
    """The task that calls ``function`` on ``worker``."""
    name = _new_name(function)
    task = (function, *(argument.key for argument in arguments))
    return _pinned(worker, name, {name: task}, list(arguments))


def join_on(worker: str, join: Callable[[list[Any]], Any], pieces: list[Delayed]) -> Delayed:
    """The task that joins ``pieces`` on ``worker``."""
    name, receive = _new_name(join), _new_name(_receive)
    # Left alone, a piece would stay where it was cut until the last one is ready.
    tasks: dict[Key, Any] = {(receive, at): (_receive, one.key) for at, one in enumerate(pieces)}
    return _pinned(worker, name, tasks | {name: (join, list(tasks))}, pieces)


def _pinned(worker: str, name: str, tasks: dict[Key, Any], inputs: list[Delayed]) -> Delayed:
    layer = MaterializedLayer(tasks, {"workers": [worker], "allow_other_workers": False})
    return _on_top(name, layer, inputs)


def _on_top(name: str, layer: MaterializedLayer, inputs: list[Any]) -> Delayed:
    return Delayed(name, HighLevelGraph.from_collections(name, layer, inputs))


def _new_name(function: Callable[..., Any]) -> str:
    return f"{funcname(function).lstrip('_')}-{uuid.uuid4().hex}"


def _receive(piece: Any) -> Any:
    return piece
