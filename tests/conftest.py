import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

# A job that a shell starts in the background ignores Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of public tables and reference results, which is not part of the project."""
    folder = os.environ.get("OXCART_SHARED")
    if not folder:
        pytest.skip("OXCART_SHARED is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def skl2onnx():
    """Release 1.20 of this package cannot be imported beside scikit-learn 1.10."""
    return pytest.importorskip("skl2onnx", exc_type=ImportError)


def pytest_make_parametrize_id(val, argname):
    """Compressed bytes hold the time, and every worker must give a test the same name."""
    return argname if isinstance(val, bytes) else None
