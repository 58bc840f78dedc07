"""Noticing a forked child in which polars would hang.

polars starts its threads once. A child that is forked after that has none of them, and waits for
them for ever.
"""

import os
import sys
from contextlib import suppress

_parent_has_threads = False
_threads_are_lost = False


def require_polars_threads(task: str) -> None:
    """Raise where ``task``, such as "Reading a file", would hang."""
    if _threads_are_lost:
        raise RuntimeError(
            f"{task} needs polars, which hangs in a process that was forked after it had been "
            "used. Start processes with multiprocessing.get_context('spawn')."
        )


def _polars_has_threads() -> bool:
    if "polars" not in sys.modules:
        return False
    if not os.path.isdir("/proc/self/task"):
        return True
    for thread in os.listdir("/proc/self/task"):
        with suppress(OSError), open(f"/proc/self/task/{thread}/comm", "rb") as file:
            # Importing polars starts one thread, "polars-ooc-...", that no query waits for.
            name = file.read().strip()
            if name.removeprefix(b"polars-").isdigit() or name.startswith(b"async-executor"):
                return True
    return False


def _before_fork() -> None:
    global _parent_has_threads
    _parent_has_threads = _parent_has_threads or _polars_has_threads()


def _in_child() -> None:
    global _threads_are_lost
    _threads_are_lost = _parent_has_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
