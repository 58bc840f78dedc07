"""``oxcart fit --scheduler`` on many files does what ``oxcart fit`` does on one."""

import json
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import oxcart
from oxcart.cli import cluster as cluster_command
from oxcart.cli import oxcart as command
from oxcart.dask.local import loopback_cluster

from .clusters import mixed_table

TABLE = pl.from_pandas(mixed_table()).with_row_index("row")
TABLE = TABLE.with_columns(years=pl.col("row") % 7 + 1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("parts").mkdir()


def run(line):
    return CliRunner().invoke(command, shlex.split(line), catch_exceptions=False)


def write_text(header, *parts):
    Path("whole").write_text("\n".join([header, *(row for rows in parts for row in rows), ""]))
    for number, rows in enumerate(parts, 8):
        Path(f"parts/{number}").write_text("\n".join([header, *rows, ""]))


def assert_same_as_local(scheduler, options):
    local = run(f"fit whole {options} --json -o local.json")
    spread = run(f"fit 'parts/*' {options} --scheduler {scheduler} --json -o spread.json")
    assert (local.exit_code, spread.exit_code) == (0, 0), local.stderr + spread.stderr
    assert oxcart.load("spread.json") == oxcart.load("local.json")
    expected, report = json.loads(local.stdout), json.loads(spread.stdout)
    for scores in ("training", "cross_validated", "baseline"):
        assert report.pop(scores) == pytest.approx(expected.pop(scores))
    for source, baseline in expected.pop("baselines").items():
        assert report["baselines"][source] == pytest.approx(baseline)
    del report["baselines"]
    assert report == expected | {"model": "spread.json"}
    return report


@pytest.mark.parametrize("write", [pl.DataFrame.write_parquet, pl.DataFrame.write_csv])
@pytest.mark.parametrize(
    "options",
    [
        "-t label --max-depth 5 --class-weight top=2 --drop amount --categorical count --cv 2",
        "-t double --weight weight --min-samples-leaf 9 --cv 2 --rule min --ordered size=S,M,L",
        "-t amount --exposure years --drop weight --cv 2",
        "-t weight --task classification --max-leaf-nodes 9 --prune none --cost 2.5=3",
    ],
)
def test_many_files(client, write, options):
    write(TABLE, "whole")
    for number, (start, end) in enumerate([(0, 0), (0, 3), (3, 400), (400, 600)], 8):
        write(TABLE[start:end], f"parts/{number}")
    report = assert_same_as_local(client.scheduler.address, options)
    assert report["columns_left_out"] == {"row": "row numbers"}


def test_files_that_read_differently_on_their_own(client):
    write_text(
        "zip;price;late;dash;day;y",
        ["10115;3;;-;2024-01-02;a", "20095;4;;-;2024-01-03;b", "10115;5;;-;2024-01-04;"],
        ["01067;2,5;x;7;2024-01-05 10:30;c", "20095;€ 8,25;z;8;2024-01-06 11:00;d"],
    )
    kinds = assert_same_as_local(client.scheduler.address, "-t y --max-depth 1 --prune none")[
        "columns"
    ]
    assert list(kinds.values()) == ["category", "number", "category", "number", "datetime"]


def test_files_in_different_units_are_refused(client):
    write_text("price,y", ["$3,a", "$4,b"], ["€5,a", "€6,b"])
    result = run(f"fit 'parts/*' -t y --scheduler {client.scheduler.address}")
    assert result.exit_code == 1
    assert "/9: Line 2 has '€5' in column 'price', where earlier values are in '$'" in result.stderr


def test_the_only_column_stays_even_if_it_numbers_the_rows(client):
    write_text("id,y", *np.reshape([f"{row},{row // 9}" for row in range(20)], (2, 10)))
    assert assert_same_as_local(client.scheduler.address, "-t y --prune none")["columns"] == {
        "id": "number"
    }


def test_a_local_cluster(monkeypatch):
    monkeypatch.setattr(cluster_command, "loopback_cluster", lambda: loopback_cluster(n_workers=1))
    write_text("x,y", ["1,a", "2,a"], ["3,b"])
    assert assert_same_as_local("local", "-t y --prune none")["n_leaves"] == 2


@pytest.mark.parametrize(
    ("second_file", "message"),
    [
        ("x,y\n1,a\n2,b\noops,a\n", "parts/9: Line 4 has 'oops' in column 'x'"),
        ("x,y\noops,a\n", "parts/9: Line 2 has 'oops' in column 'x'"),
        ("z,y\n1,a\n", "parts/9: This file lacks 'x'"),
    ],
)
def test_a_bad_file_is_named(client, second_file, message):
    write_text("x,y", ["1,a", "2,b", "3,a", "4,b"])
    Path("parts/9").write_text(second_file)
    result = run(f"fit 'parts/*' -t y --scheduler {client.scheduler.address}")
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'parts/*' --trees 9 --max-features 1", "--scheduler: --max-features, --trees."),
        ("parts --leaves 5 --monotonic-cst x=1", "--scheduler: --leaves, --monotonic-cst."),
        ("parts/8 parts/9 --test 0.5 --group z", "--scheduler: --test SHARE, --group."),
        ("'parts/*' -o parts/9", "is an input"),
        ("'parts/*.csv'", "No such file"),
        ("-", "standard input"),
    ],
)
def test_refusals_come_before_the_cluster(arguments, message, monkeypatch):
    monkeypatch.delattr(cluster_command, "loopback_cluster")
    write_text("x,z,y", ["1,1,a"], ["2,2,b"])
    result = run(f"fit {arguments} -t y --scheduler local")
    assert result.exit_code == 1
    assert message in result.stderr


def test_a_partitioned_folder_gives_the_local_model(client):
    scheduler = client.scheduler.address
    TABLE.to_pandas().to_parquet("sales", partition_cols=["size"])
    Path("sales/_SUCCESS").touch()
    Path(next(Path("sales").glob("size=*")), "part-0.parquet").touch()
    for name, where in {"local": "", "spread": f"--scheduler {scheduler}"}.items():
        assert run(f"fit sales -t label --max-depth 4 -o {name}.json {where}").exit_code == 0
    assert oxcart.load("spread.json") == oxcart.load("local.json")
    assert "size" in oxcart.load("spread.json").feature_names


def test_units_and_centuries_come_from_the_rows_of_all_files(client):
    first = [f"{1 + at % 2} kg,31/01/{30 + at % 9},{at % 2}" for at in range(40)]
    second = [f"{3 + at % 2} kg,31/01/{41 + at % 9},{at % 2}" for at in range(40)]
    write_text("mass,born,y", first, second)
    report = assert_same_as_local(client.scheduler.address, "-t y --cv 2")
    assert report["columns"] == {"mass": "number", "born": "date"}


def test_a_file_of_namibia_alone_keeps_its_level(client):
    write_text("country,y", ["NA,a"] * 20, ["DE,b", "US,c"] * 20)
    assert_same_as_local(client.scheduler.address, "-t y --cv 2")


@pytest.mark.parametrize("options", ["", "--no-calendar", "--max-depth 3 --prune none"])
def test_calendar_parts(client, options):
    rng = np.random.default_rng(0)
    at, due = (np.datetime64(0, "h") + rng.integers(0, 30_000, 600) for _ in range(2))
    y = (at.astype(int) % 24 > 6) + 2.5 * np.is_busday(due.astype("M8[D]")) + rng.random(600)
    rows = [
        f"{row[0]}:00,{row[1] % 1:.1f},{row[2]}:00,{row[1]:.2f}"
        for row in zip(at, y, due, strict=True)
    ]
    write_text("at,x,due,y", rows[:250], rows[250:])
    assert_same_as_local(client.scheduler.address, f"-t y {options}")
    assert bool(oxcart.load("spread.json").nodes.calendar_part) == ("calendar" not in options)
