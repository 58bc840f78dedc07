"""Which worker holds which columns."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping

from dask.utils import format_bytes

from oxcart.dask.hub import WorkerInfo
from oxcart.dask.loads import ColumnFacts

# The least that a cell's rank takes, which is in a column of few values.
_INDEX_CELL_BYTES = 1
# The least that a shard takes besides its columns: each row's target, number and sorting space.
_ROW_BYTES = 20


def place(
    positions: Iterable[int], workers: Mapping[str, WorkerInfo], held: Mapping[str, int]
) -> dict[str, list[int]]:
    """Assigns each column to the worker that will then have the fewest for each of its threads.

    ``held`` counts the columns that workers have already.
    """
    assigned: dict[str, list[int]] = defaultdict(list)

    def turn(address: str) -> tuple[float, str]:
        count = held.get(address, 0) + len(assigned[address]) + 1
        return count / workers[address]["threads"], address

    queue = sorted(map(turn, workers))
    for position in sorted(positions):
        address = queue[0][1]
        assigned[address].append(position)
        heapq.heapreplace(queue, turn(address))
    return {address: columns for address, columns in assigned.items() if columns}


def shortage(
    shards: Iterable[tuple[str, list[ColumnFacts]]], workers: Mapping[str, WorkerInfo]
) -> str | None:
    """Names a worker whose shards are sure to exceed its memory limit, if there is one."""
    needs: dict[str, int] = defaultdict(int)
    for address, columns in shards:
        cell_bytes = sum(facts.cell_bytes + _INDEX_CELL_BYTES for facts in columns)
        needs[address] += columns[0].n_rows * (cell_bytes + _ROW_BYTES)
    for address, need in needs.items():
        if address in workers and 0 < (limit := workers[address]["memory_limit"]) < need:
            return (
                f"Worker {address} needs at least {format_bytes(need)} for its columns, but its "
                f"memory limit is {format_bytes(limit)}."
            )
    return None
