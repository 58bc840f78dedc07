"""Times a fit in a process of its own, so that its peak memory is its own too."""

import multiprocessing
import pickle
import platform
import re
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from oxcart._core import vector_bits

# Every library gets the same rule: the best of the runs that start within this time, or of three.
BUDGET_SECONDS = 3
# A fit that takes this long runs once.
LONG_SECONDS = 8


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    # Above what the process held with the input loaded; NaN where the system does not tell.
    peak_bytes: float


def machine():
    """The processor, and the width of the vectors that oxcart uses on it."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{named[1] if named else platform.machine()}, vectors of {vector_bits()} bits."


@contextmanager
def stored(data):
    """A file that holds the arguments of a fit."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "data")
        with path.open("wb") as file:
            pickle.dump(data, file, protocol=5)
        yield path


def measure(path, build, *arguments, long_seconds=LONG_SECONDS):
    """Measures `build(*arguments)(*data)`, with the data that is stored at `path`."""
    return in_own_process(_measure_here, path, build, arguments, long_seconds)


def in_own_process(function, *arguments):
    """Keeps the call out of this process's peak memory, and this process out of the call's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _measure_here(path, build, arguments, long_seconds):
    fit = build(*arguments)
    with path.open("rb") as file:
        data = pickle.load(file)
    before = _restart_peak()
    runs = [_timed(fit, data)]
    peak = _status_bytes("VmHWM") - before
    deadline = time.perf_counter() + BUDGET_SECONDS - runs[0][0]
    while runs[0][0] < long_seconds and (len(runs) < 3 or time.perf_counter() < deadline):
        runs.append(_timed(fit, data))
    return Measurement(*min(runs), peak)


def _timed(fit, data):
    start, cpu = time.perf_counter(), time.process_time()
    fit(*data)
    return time.perf_counter() - start, time.process_time() - cpu


def _restart_peak():
    marks = Path("/proc/self/clear_refs")
    if marks.exists():
        marks.write_text("5")
    return _status_bytes("VmRSS")


def _status_bytes(field):
    status = Path("/proc/self/status")
    if not status.exists():
        return float("nan")
    return int(re.search(rf"{field}:\s*(\d+)", status.read_text())[1]) * 1024
