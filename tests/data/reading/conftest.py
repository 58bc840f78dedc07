import pytest

import oxcart
from oxcart.data.reading import blocks


@pytest.fixture
def read(tmp_path):
    """Save some text or bytes as a file, and read it."""

    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return oxcart.read_table(path, **options)

    return read


@pytest.fixture
def column(read):
    """Read some cells as a column ``x``, beside another one."""

    def column(cells, separator=",", **options):
        rows = [f'"{cell}"{separator}k' for cell in cells]
        return read("\n".join([f"x{separator}other", *rows]), **options)["x"]

    return column


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", 700)
