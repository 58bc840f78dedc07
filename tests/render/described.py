"""Tables and trees for the tests of text, rules, plots and the page."""

import functools
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import oxcart

SIZES = ["S", "M", "L", "XL"]
START = datetime(1969, 12, 25)
HOSTILE = [
    '"><img src=x onerror="document.title=1">',
    "</script><script>document.title=1</script><!--",
    "R&D &amp; &#35; <b>]]>",
    "back\\slash \\N \\l end\\",
    "$\\frac{$ _x^ {0} %s $title",
    "bell\x07 \x1b[31mred\r\nline\x00 \u202eflip",
]


def penguins():
    path = Path(__file__).parents[2] / "examples" / "penguins.csv"
    table = pl.read_csv(path, null_values="NA")
    return table.drop("species"), table["species"]


def mixed_rows(seed, count, gaps, steps=40, fruits="abcdefgh"):
    """Rows with a column of every kind. More ``steps`` give values between the others."""
    rng = np.random.default_rng(seed)

    def step():
        return int(rng.integers(steps + 1)) * 40 / steps

    draws = {
        "number": lambda: float(rng.choice([-np.inf, np.inf])) if step() < 2 else step() / 10 - 1,
        "single": lambda: float(np.float32(step() / 10)),
        "flag": lambda: bool(rng.integers(2)),
        "day": lambda: START.date() + timedelta(days=int(step())),
        "time": lambda: START + timedelta(hours=7, microseconds=3) * step(),
        "zoned": lambda: START.replace(tzinfo=UTC) + timedelta(days=613, minutes=1) * step(),
        "wait": lambda: timedelta(hours=5, milliseconds=1) * (step() - 20),
        "fruit": lambda: str(rng.choice(list(fruits))),
        "size": lambda: str(rng.choice(SIZES)),
    }
    return [
        {name: None if rng.random() < gaps else draw() for name, draw in draws.items()}
        for _ in range(count)
    ]


def mixed_frame(rows):
    kinds = {
        "number": pl.Float64,
        "single": pl.Float32,
        "flag": pl.Boolean,
        "day": pl.Date,
        "time": pl.Datetime("us"),
        "zoned": pl.Datetime("us", "UTC"),
        "wait": pl.Duration("us"),
        "fruit": pl.String,
        "size": pl.Enum(SIZES),
    }
    frame = pl.DataFrame(rows, schema=kinds)
    return frame.with_columns(pl.col("zoned").dt.convert_time_zone("Europe/Paris"))


def mixed_model(seed, gaps, splitter="best"):
    """A full tree on noise, so that every kind of column is split many times."""
    rows = mixed_rows(seed, 150, gaps)
    labels = np.random.default_rng(seed).integers(3, size=len(rows))
    tree = oxcart.DecisionTreeClassifier(splitter=splitter, max_features=2, random_state=seed)
    return tree.fit(mixed_frame(rows), labels).model_, rows


def probes(seed, count):
    """Rows with gaps, unseen levels and values on the thresholds of `mixed_model`."""
    rows = mixed_rows(seed + 1, count, 0.15, steps=80, fruits="abcdefghyz")
    for row in rows[::7]:
        row["size"] = "XXL"
    return rows


def hostile_estimator():
    """Its column names, levels, classes and target are all hostile, and all are used."""
    rng = np.random.default_rng(0)
    columns = {name: rng.random(60) for name in HOSTILE[1:]}
    frame = pl.DataFrame({HOSTILE[0]: HOSTILE * 10, **columns})
    labels = pl.Series(HOSTILE[1], [HOSTILE[code] for code in rng.integers(6, size=60)])
    estimator = oxcart.DecisionTreeClassifier().fit(frame, labels)
    assert (estimator.feature_importances_ > 0).all()
    return estimator, frame, labels


@functools.cache
def chain(depth=20_000):
    X = np.arange(depth + 1.0).reshape(-1, 1)
    model = oxcart.DecisionTreeClassifier().fit(X, np.arange(depth + 1) % 2).model_
    assert model.depth == depth
    return model


def stump(values, labels=(0, 1)):
    return oxcart.DecisionTreeClassifier().fit(pl.DataFrame({"x": values}), list(labels))


def days(*numbers):
    return [date(2024, 1, number) for number in numbers]


def loans(seed, count=1_500):
    """Synthetic columns, outcomes of two classes, three classes and amounts, and weights."""
    rng = np.random.default_rng(seed)
    late, income = rng.poisson(1.5, count), rng.lognormal(10.5, 0.5, count)
    plan = rng.choice(["no", "yes"], count)
    risk = 0.6 * late + 1.5 * (plan == "no") - np.log(income / 40_000) + rng.logistic(size=count)
    outcomes = {
        "status": np.where(risk > 4, "bad", "good"),
        "grade": np.array(["A", "B", "C"])[np.digitize(risk, [1, 3])],
        "loss": np.exp(risk / 3) * 100,
    }
    X = pl.DataFrame({"late": late, "income": income, "plan": plan})
    return X, pl.DataFrame(outcomes), rng.uniform(0.2, 3, count)
