"""A model from a raw file gives one answer: on the command line, in Python and in every export."""

import csv
import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import oxcart
from oxcart import cli

LEVELS = ["office", "field work", "caf\xe9", "01234", "77", "None"]
OTHER_SPELLINGS = ["field\xa0work", "cafe\u0301", "1234", "77.0"]
UNSEEN = ["Office", "sea", "1"]
DAYS = [str(datetime.date(2024, 1, 1) + datetime.timedelta(7 * week)) for week in range(8)]
TIMES = ["00:00", "8:30", "12:15:30", "23:59"]
NO_DAY = "1900-01-01"


def run(*words):
    result = CliRunner().invoke(cli.oxcart, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return result.stdout


def raw_table(rng, n_rows, marker, paddings, levels):
    def padded(text):
        return rng.choice(paddings) + text + rng.choice(paddings)

    def pick(values):
        return [values[at] for at in rng.integers(0, len(values), n_rows)]

    amounts = [f"{amount:.1f}" for amount in rng.normal(0, 500, 8)]
    return {
        "amount": pick([*amounts, marker, marker, "", "NA"]),
        "work": list(map(padded, pick([*levels, marker, "", "?"]))),
        "day": pick([*DAYS, NO_DAY, ""]),
        "start": pick([*TIMES, ""]),
    }


def write(path, columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def as_loaded(cells):
    """The table as a database would type it, knowing nothing of the model's markers or padding."""
    return pl.DataFrame(cells).with_columns(
        pl.col("amount").cast(pl.Float64, strict=False),
        pl.col("day").str.to_date("%Y-%m-%d", strict=False),
        pl.col("start").replace_strict({text: parsed_time(text) for text in TIMES}, default=None),
    )


def parsed_time(text):
    return datetime.time(*map(int, text.split(":")))


@pytest.mark.filterwarnings("ignore::oxcart.data.tables.UnknownLevelsWarning")
@settings(max_examples=10, suppress_health_check=[HealthCheck.too_slow])
@given(
    seed=st.integers(0, 2**32),
    marker=st.sampled_from(["-999", "9999", "-99.9", "0", "unknown"]),
    paddings=st.sampled_from([[""], ["", " "], ["", "   ", "\t", "\xa0"]]),
)
def test_every_route_agrees_on_a_raw_file(engine, tmp_path_factory, seed, marker, paddings):
    if engine.name == "onnx":
        paddings = [padding for padding in paddings if not padding.strip(" ")]
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("raw")
    training, later, saved = folder / "training.csv", folder / "later.csv", folder / "model.json"
    target = {"y": [f"{value:.3f}" for value in rng.uniform(1, 9, 80)]}
    write(training, raw_table(rng, 80, marker, paddings, LEVELS) | target)
    cells = raw_table(rng, 120, marker, paddings, LEVELS + OTHER_SPELLINGS + UNSEEN)
    write(later, cells)
    markers = [f"--missing={marker}", f"--missing={NO_DAY}"]
    run("fit", training, "--target", "y", "--prune=none", *markers, "-o", saved)
    printed = pl.read_csv(run("predict", saved, later).encode())
    expected, model = printed.to_series(-1).to_list(), oxcart.load(saved)
    assert model.n_leaves > 20

    loaded = as_loaded(cells)
    assert engine.run(model, loaded)["prediction", 0] == expected
    if engine.name in ("sqlite", "python"):
        assert engine.run(model, pl.DataFrame(cells))["prediction", 0] == expected
    if engine.name == "python":
        by_pandas = pd.read_csv(later, keep_default_na=False, na_values=["", "NA"])
        for frame in (loaded.to_pandas(), by_pandas, pd.DataFrame(cells)):
            assert model.predict(frame).tolist() == expected
            assert list(map(model.predict_one, frame.to_dict("records"))) == expected
        assert model.predict(loaded).tolist() == expected
