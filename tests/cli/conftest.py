import io
import json
import shlex
import shutil
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from oxcart.cli import oxcart

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


class Shell:
    """Runs ``oxcart`` in this process."""

    def __call__(self, line, stdin=None):
        result = self.attempt(line, stdin)
        assert result.exit_code == 0, result.stderr
        return result

    def attempt(self, line, stdin=None):
        return CliRunner().invoke(oxcart, shlex.split(line), stdin, catch_exceptions=False)

    def error(self, line):
        result = self.attempt(line)
        assert result.exit_code != 0
        assert result.stderr.count("Error: ") == 1
        return result.stderr.partition("Error: ")[2]

    def json(self, line):
        return json.loads(self(f"{line} --json").stdout)

    def table(self, line, stdin=None):
        return pl.read_csv(io.BytesIO(self(line, stdin).stdout_bytes), infer_schema_length=None)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A shell in an empty folder with ``penguins.csv``."""
    shutil.copy(PENGUINS, tmp_path)
    monkeypatch.chdir(tmp_path)
    return Shell()


@pytest.fixture
def penguins():
    return pl.read_csv(PENGUINS, null_values="NA")


@pytest.fixture
def model(run):
    """A tree for the penguins' species, also saved as ``model.json``."""
    from oxcart import load

    run("fit penguins.csv --target species --prune none --max-depth 3 -o model.json")
    return load("model.json")
