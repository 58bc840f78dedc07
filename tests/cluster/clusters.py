"""Tables in partitions, and looking into the tests' cluster."""

import time
from functools import cache
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.base import clone

import oxcart
from oxcart import DecisionTreeClassifier, DecisionTreeRegressor

PATIENCE_SECONDS = 300

# The target, a column of text and the estimator.
PUBLIC_TABLES = {
    "adult": ("income", "native_country", DecisionTreeClassifier()),
    "flights": ("arr_delay", "dest", DecisionTreeRegressor(max_depth=6)),
    "covertype_sample": ("Cover_Type", "Soil_Type", DecisionTreeClassifier(max_depth=8)),
}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def holds_nothing(client):
    """No data or message is left, and no task: a worker lists a cancelled one until it stops."""

    def is_busy(dask_worker):
        return bool(dask_worker.data or dask_worker.state.tasks)

    scheduler = client.cluster.scheduler
    hub = scheduler.plugins.get("oxcart-hub")
    return not (scheduler.tasks or (hub and hub.fits) or any(client.run(is_busy).values()))


def uneven(frame, shares=(0, 0, 0.01, 0.6, 0.6, 0.9, 1)):
    """``frame`` in partitions that end at these shares of its rows. Some are empty."""
    ends = [round(share * len(frame)) for share in shares]
    return of_partitions([frame.iloc[start:end] for start, end in pairwise(ends)])


def of_partitions(frames):
    with dask.config.set({"dataframe.convert-string": False}):
        parts = [dask.delayed(frame, traverse=False) for frame in frames]
        return dd.from_delayed(parts, meta=frames[0].iloc[:0], verify_meta=False)


@cache
def public_table(shared, name):
    """X and y in partitions that each hold only some levels, and the local fit of the file."""
    target, text, estimator = PUBLIC_TABLES[name]
    frame = pd.read_csv(shared / f"data/tables/{name}.csv.gz", engine="pyarrow")
    frame = frame.dropna(subset=target)
    local = clone(estimator).fit(frame.drop(columns=target), frame[target])
    table = uneven(frame.sort_values(text))
    return table.drop(columns=target), table[target], local


def mixed_table(n_rows=600):
    """Columns of every kind with gaps, and ``label``, ``amount`` and ``weight``."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "double": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "single": rng.normal(size=n_rows).astype(np.float32),
            "count": pd.array(rng.choice([0, 1, 2, 2**40, None], n_rows), dtype="Int64"),
            # Sorted, so that each level is in some partitions only.
            "town": np.sort(rng.choice(list("abcdefghijklmnop"), n_rows))[::-1],
            "colour": pd.Categorical(rng.choice(["red", "green", "blue", None], n_rows)),
            "size": pd.Categorical(rng.choice(list("SML"), n_rows), list("SML"), ordered=True),
            "flag": rng.random(n_rows) < 0.5,
            "when": pd.to_datetime(rng.integers(0, 900, n_rows), unit="D", utc=True),
        }
    )
    signal = X.double.fillna(2) + X.single * X.flag + X.town.isin(list("bfko")) + (X["size"] > "S")
    signal += rng.normal(size=n_rows)
    return X.assign(
        label=pd.cut(signal, [-np.inf, 0, 2, np.inf], labels=["low", "mid", "top"]).astype(str),
        amount=np.exp(signal / 2).round(1),
        weight=rng.choice([0, 0.3, 1, 2.5], n_rows),
    )


def features(table):
    return table.drop(columns=["label", "amount", "weight"])


def assert_same_as_local(client, estimator, X, y, sample_weight=None):
    """The local fit gets what Dask computes, in this process."""
    local = clone(estimator).fit(*dask.compute(X, y, sample_weight, scheduler="sync"))
    assert oxcart.dask.fit(estimator, X, y, sample_weight, client) is estimator
    assert local.get_n_leaves() > 2
    assert estimator.model_ == local.model_
