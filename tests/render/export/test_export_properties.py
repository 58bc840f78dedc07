"""On random tables, every export gives exactly the model's leaf, prediction and probabilities."""

import math

import numpy as np
import polars as pl
from export_engines import assert_agrees, classifier, regressor
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from oxcart.schema.conditions import splits

AWKWARD = [
    *("select", "END", "null", "true", "row", "leaf", "prediction", "X", "lambda", "a b", " a"),
    *("it's", 'say "x"', "`", "\\", "a\\'", "'); DROP TABLE t; --", "/*", "%s", "?", "$1", "$$"),
    *("{x}", '"""', "a\nb", "a\r\nb", "\x1b[2J", "é", "e\u0301", "a\u00a0b", "\u2028", "木", "🐂"),
]
LEVELS = [*AWKWARD, "", "a", "A", "a ", "  ", " it's ", "1", "01", "1.0", "None", "nan"]
MICROSECONDS = st.integers(-(2**52), 2**52) | st.integers(-3, 3)

# Each sort of column: its type, and its values as polars stores them.
SORTS = {
    "any float": (pl.Float64, st.floats()),
    "decimals": (pl.Float64, st.integers(-(10**6), 10**6).map(lambda whole: whole / 1000)),
    "float32": (pl.Float32, st.floats(width=32)),
    "integers": (pl.Int64, st.integers(-5, 5) | st.integers(-1000, 1000).map(lambda n: n << 52)),
    "boolean": (pl.Boolean, st.booleans()),
    "text": (pl.String, st.sampled_from(LEVELS)),
    "ordered": (pl.Enum(LEVELS), st.sampled_from(LEVELS)),
    "integer levels": (pl.Int64, st.integers(-3, 40)),
    "float levels": (
        pl.Float64,
        st.sampled_from([0.0, -0.0, 0.1, 2.0, 1e-300, math.inf, math.nan]),
    ),
    "date": (pl.Date, st.integers(-700_000, 2_900_000)),
    "datetime": (pl.Datetime("us"), MICROSECONDS),
    "zoned": (pl.Datetime("us", "Asia/Tokyo"), st.integers(0, 2**52) | st.integers(0, 3)),
    "time": (pl.Time, st.times()),
    "duration": (pl.Duration("us"), MICROSECONDS),
}
CLASSES = [[0, 1], [-7, 3, 2**40], [False, True], [1.0, 2.0], ["it's", "a\\b\n", "", "木"]]


def beside_thresholds(model, feature, dtype):
    """The values of a column's type that lie on and next to each of its thresholds."""
    values = []
    for split in splits(model):
        if split is None or split.feature != feature or split.by_levels:
            continue
        if dtype.is_float():
            on = (np.float32 if dtype == pl.Float32 else np.float64)(split.cut.threshold)
            with np.errstate(over="ignore"):
                values += map(float, [np.nextafter(on, -np.inf), on, np.nextafter(on, np.inf)])
        elif dtype == pl.Time:
            wholes = (
                [] if split.present_against_missing else [split.cut.last_whole + n for n in (0, 1)]
            )
            values += (pl.Series(wholes, dtype=pl.Int64) * 1000).cast(pl.Time).to_list()
        elif not split.present_against_missing:
            values += [split.cut.last_whole, split.cut.last_whole + 1, int(split.cut.threshold)]
    return values


def frame_of(names, sorts, pools, n_rows, rng):
    columns = []
    for name, sort, pool in zip(names, sorts, pools, strict=True):
        picks = rng.permutation(n_rows) % len(pool)
        columns.append(pl.Series(name, [pool[pick] for pick in picks], dtype=SORTS[sort][0]))
    return pl.DataFrame(columns)


@st.composite
def models_and_rows(draw, sort_names):
    sorts = draw(st.lists(st.sampled_from(sort_names), min_size=1, max_size=4))
    names = draw(st.permutations(AWKWARD))[: len(sorts)]
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    pools = [
        draw(st.lists(SORTS[sort][1], min_size=4, max_size=12)) + [None] * draw(st.integers(0, 2))
        for sort in sorts
    ]
    X = frame_of(names, sorts, pools, 60, rng)

    shape = (60, 2) if draw(st.integers(0, 4)) == 4 else 60
    params = {
        "categorical_features": [sort.endswith(("levels", "text", "ordered")) for sort in sorts],
        "max_leaf_nodes": draw(st.sampled_from([None, 12])),
    }
    if draw(st.booleans()):
        y = rng.choice(draw(st.sampled_from(CLASSES)), shape)
        model = classifier(X, y, class_weight="balanced", **params)
    else:
        model = regressor(X, rng.normal(size=shape) * 10.0 ** rng.integers(-30, 30), **params)

    for feature, (sort, pool) in enumerate(zip(sorts, pools, strict=True)):
        dtype, values = SORTS[sort]
        pool += [None, *draw(st.lists(values, min_size=3, max_size=3))]
        pool += beside_thresholds(model, feature, dtype)
        if dtype.is_float():
            pool += [math.nan, math.inf, -math.inf]
    return model, pl.concat([X, frame_of(names, sorts, pools, 300, rng)])


@settings(suppress_health_check=[HealthCheck.too_slow])
@given(data=st.data())
def test_an_export_predicts_what_the_model_does(engine, data):
    assert_agrees(engine, *data.draw(models_and_rows(list(SORTS))))
