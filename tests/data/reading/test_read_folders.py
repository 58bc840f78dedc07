"""Folders as other programs write them, and files of several dialects in one table."""

import gzip
import warnings
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import polars as pl
import pyarrow.dataset
import pytest
from polars.testing import assert_frame_equal

import oxcart

pytestmark = pytest.mark.filterwarnings("error")

SALES = pl.DataFrame(
    {
        "x": [1.5, 2.5, 3.5, 4.5],
        "country": ["Côte d'Ivoire/Abidjan", "DE", "DE", None],
        "year": [2023, 2023, 2024, 2024],
        "day": [date(2024, 1, day) for day in (1, 2, 3, 4)],
    }
)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "run=7").mkdir()
    monkeypatch.chdir(tmp_path / "run=7")


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pl.Series):
            content.to_frame("v").with_columns(k=pl.lit("b")).write_parquet(name)
        else:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.mark.parametrize("file_format", ["parquet", "csv", "feather", "polars"])
def test_a_partitioned_folder_has_the_columns_of_its_names(file_format):
    keys = ["country", "year", "day"]
    if file_format == "polars":
        SALES.write_parquet("sales", partition_by=keys)
    else:
        how = {"format": file_format, "partitioning": keys, "partitioning_flavor": "hive"}
        pyarrow.dataset.write_dataset(SALES.to_arrow(), "sales", **how)
    files = [path for path in Path("sales").rglob("*") if path.is_file()]
    write({"sales/_SUCCESS": "", "sales/_temporary/0/part-1.csv": "x\n9\n", "sales/_common": "?"})
    write({f"sales/country=DE/part-9{files[0].suffix}": ""})
    for given in ("sales", Path("sales").absolute(), "sales/**/*", files):
        assert_frame_equal(oxcart.read_table(given).sort("x"), SALES)
    assert sorted(oxcart.read_table("sales", columns="year")["year"]) == [2023, 2023, 2024, 2024]
    assert oxcart.read_table("sales/country=DE").columns[-2:] == ["year", "day"]


def test_a_folders_name_keeps_its_decimal_point_beside_decimal_commas():
    write({"t/dose=1.234/a.csv": "v;k\n1,5;a\n", "t/dose=2.345/a.csv": "v;k\n2,5;a\n"})
    assert oxcart.read_table("t")["dose"].to_list() == [1.234, 2.345]


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/a", "Hudi"),
    ],
)
def test_a_table_with_a_log_is_refused(log, name):
    write(
        {
            f"t/{log}": "{}",
            "t/data/old.parquet": pl.Series([1]),
            "t/data/new.parquet": pl.Series([2]),
        }
    )
    for given in ("t", "t/data", "t/**/*.parquet"):
        with pytest.raises(ValueError, match=f"is a table of {name}"):
            oxcart.read_table(given)
    assert oxcart.read_table(["t/data/new.parquet"]).rows() == [(2, "b")]


def test_backups_add_no_rows_and_whatever_is_passed_over_is_named():
    one = "v,month\n1,jan\n"
    write({"d/jan.csv": one, "d/jan.csv.bak": one, "d/feb.txt": one, "d/2023/dec.csv": one})
    write({"d/README.txt": "", "d/plot.png": "", "d/part-3.csv.gz": gzip.compress(b"")})
    with pytest.warns(UserWarning, match=r"over 'd/2023', 'd/feb.txt', 'd/jan.csv.bak'\. "):
        assert oxcart.read_table("d").height == 1
    with pytest.warns(UserWarning, match="over 'd/jan.csv.bak'"):
        assert oxcart.read_table("d/jan*").height == 1
    assert oxcart.read_table("d/*.bak").height == 1


def test_an_empty_file_among_others_is_named():
    write({"d/a.csv": "\n", "d/b.csv": "v,k\n1,a\n"})
    with pytest.warns(UserWarning, match="over 'd/a.csv', with nothing in it"):
        assert oxcart.read_table("d").rows() == [(1, "a")]


def test_one_table_in_two_forms_is_not_read_twice():
    write({"d/a.csv": "v\n1\n", "d/a.parquet": pl.Series([1])})
    with pytest.raises(ValueError, match="may be one table in two forms"):
        oxcart.read_table("d")


GERMAN = "v;k\n1.000,5;a\n2.000,5;a\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("parquet", pl.Series([1.234])),
        ("parquet", pl.Series([1.234], dtype=pl.Decimal(9, 3))),
        ("csv", "v,k\n1.234,b\n"),
        ("tsv", "v\tk\n1.234\tb\n"),
        ("jsonl", '{"v": 1.234, "k": "b"}\n'),
    ],
)
def test_each_dialect_keeps_its_own_decimal_mark(name, content):
    write({"0.csv": GERMAN, f"1.{name}": content, "2.csv": "v;k\n3.000;c\n"})
    expected = [1000.5, 2000.5, 1.234, 3000]
    assert oxcart.read_table(".", columns="v")["v"].to_list() == expected
    later = oxcart.read_table([f"1.{name}", "0.csv"], columns="v")
    assert later["v"].to_list() == [1.234, 1000.5, 2000.5]


@pytest.mark.parametrize(
    ("one", "other"),
    [("v,k\n13/02/2024,a\n", "v;k\n01/02/2024;b\n"), ("v,k\n1.5,a\n", "v;k\n1.234;b\n")],
)
def test_another_dialect_settles_nothing(one, other):
    write({"0.csv": one, "1.csv": other})
    with pytest.raises(ValueError, match=r"1\.csv: Line 2 .* reads in two ways"):
        oxcart.read_table(".")


@pytest.mark.parametrize(
    ("other", "message"),
    [(pl.Series([0.12]), "among percentages"), ("v;k\n$5;b\n", "earlier values are in '%'")],
)
def test_dialects_must_agree_on_a_unit(other, message):
    write({"0.csv": "v,k\n12%,a\n", "1.parquet": other})
    with pytest.raises(ValueError, match=message):
        oxcart.read_table(".", columns="v")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (["31/01/28", "31/01/35"], [f"31/01/{year}" for year in range(33, 99, 5)]),
        (["1 kg", "2 kg", "3 kg"], ["4 kg", "5 kg"]),
        (["1 year", "2 years", "3 years"], ["4 years", "5 years", "1 year"]),
        (["NA", "NA"], ["US", "DE"]),
        (["TRUE", "FALSE"], ["TRUE", "MAYBE"]),
        (["1h", "2h", "3h"], ["1h 5m", "2h 5m"]),
        (["10:00:00", "11:00:00"], ["26:00:00", "1:00:00"]),
        (["$5", "NA"], ["7", "8.5"]),
    ],
)
def test_the_rows_of_all_dialects_settle_a_type_and_a_unit(one, other):
    def text(cells, separator):
        return "".join(f"{cell}{separator}k\n" for cell in ["v", *cells])

    write({"t/0.csv": text(one, ";"), "t/1.csv": text(other, ","), "all": text(one + other, ",")})
    with warnings.catch_warnings(action="ignore"):
        apart, together = (oxcart.read_table(name, header=True) for name in ("t", "all"))
    assert_frame_equal(apart, together)


def test_names_that_only_resemble_bookkeeping_are_read():
    one = "v,k\n1,a\n"
    write({"v/_2023/a.csv": one, "v/2024/b.csv": one, "dask/0.part": one, "dask/1.part": one})
    assert oxcart.read_table("v/*/*.csv").height == oxcart.read_table("dask").height == 2
    write({"runs/all.csv": one, "runs/all.csv.1": one, "runs/lr=0.1/a.csv": one})
    for given in ("runs", "runs/*"):
        with pytest.warns(UserWarning, match="over 'runs/all.csv.1'"):
            assert oxcart.read_table(given).rows() == [(1, "a")]


NOON = datetime(2024, 1, 31, 12)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (pl.Series([timedelta(1)], dtype=pl.Duration("ms")), pl.Series([timedelta(2)])),
        (pl.Series([NOON], dtype=pl.Datetime("ns")), pl.Series([datetime(9999, 12, 31)])),
        (
            pl.Series([NOON]).dt.replace_time_zone("Asia/Tokyo"),
            pl.Series([NOON.replace(tzinfo=UTC)]),
        ),
    ],
)
def test_times_in_two_units_or_zones_join(one, other):
    write({"0.parquet": one, "1.parquet": other})
    assert oxcart.read_table(".")["v"].to_list() == [*one, *other]


def test_parts_that_list_fewer_levels_keep_the_order():
    low, every = pl.Enum(["low", "high"]), pl.Enum(["low", "mid", "high"])
    write(
        {"0.parquet": pl.Series(["high"], dtype=low), "1.parquet": pl.Series(["mid"], dtype=every)}
    )
    assert_frame_equal(
        oxcart.read_table("."),
        pl.DataFrame({"v": pl.Series(["high", "mid"], dtype=every), "k": "b"}),
    )
