"""The program as a process: its start, its arguments and output that cannot be written."""

import os
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import polars as pl
import pytest

import oxcart
from oxcart import cli

resource = pytest.importorskip("resource")


def process(line, **options):
    # Under a limit on file size, Python would leave truncated .pyc files that break later imports.
    command = [sys.executable, "-B", "-m", "oxcart", *line.split()]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=120, **options)


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))


@pytest.fixture
def regression(run):
    X = pl.DataFrame({"x": np.random.default_rng(0).random(2000)})
    X.write_csv("t.csv")
    oxcart.DecisionTreeRegressor(max_depth=8).fit(X, X["x"]).model_.save("model.json")


@pytest.mark.parametrize(
    ("line", "unbuffered"),
    [
        ("predict model.json t.csv", "1"),
        ("show model.json --rules", "1"),
        ("export model.json --to sqlite", ""),
        ("--help", "1"),
    ],
)
def test_output_that_is_cut_short_is_an_error(regression, line, unbuffered):
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with open("out", "w") as out:
        result = process(line, stdout=out, env=environment, preexec_fn=small_disk)
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1 and "File too large" in result.stderr


def test_a_closed_output_is_an_error(regression):
    result = process("show model.json", preexec_fn=lambda: os.close(1))
    assert (result.returncode, result.stderr) == (
        1,
        "Error: Standard output: Bad file descriptor.\n",
    )


@pytest.mark.parametrize(
    "line",
    [
        "predict model.json t.csv -o out.parquet",
        "predict model.json t.csv -o out.csv.gz",
        "fit penguins.csv -t species -o out.json",
    ],
)
def test_a_file_that_cannot_be_written_keeps_its_old_content(regression, line):
    output = Path(line.split()[-1])
    output.write_text("old")
    before = sorted(os.listdir())
    result = process(line, preexec_fn=small_disk)
    message = result.stderr
    assert result.returncode == 1 and "File too large" in message and message.count("\n") == 1
    assert output.name in message or "a temporary file" in message
    assert (output.read_text(), sorted(os.listdir())) == ("old", before)


def test_help_lists_the_commands_without_importing_them():
    script = """
import atexit, sys
from oxcart.cli import main
atexit.register(lambda: print(sorted({"polars", "rich", "oxcart.cli.fit"} & set(sys.modules))))
main()
"""
    output = subprocess.check_output([sys.executable, "-c", script, "--help"], text=True)
    assert output.endswith("[]\n")
    for name in cli.COMMANDS:
        command = cli.oxcart.get_command(click.Context(cli.oxcart), name)
        assert command.help.partition("\n")[0] in output


def test_arguments_are_not_expanded_on_windows(run, model):
    Path("model.json").rename("m[1].json")
    Path("m1.json").write_text("another file")
    script = """
import os, types, click.core
from oxcart.cli import main
click.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
main()
"""
    output = subprocess.check_output([sys.executable, "-c", script, "show", "m[1].json"], text=True)
    assert "species" in output


def test_a_type_error_is_not_blamed_on_the_user(run, model, monkeypatch):
    monkeypatch.setattr(oxcart.Model, "rules", None)
    with pytest.raises(TypeError):
        run("show model.json --rules")
