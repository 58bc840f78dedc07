"""Splits on the hour, weekday and month of a date or datetime, which stays one column."""

import datetime
import itertools
import math
import pickle
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from dateutil import tz
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence

import oxcart
from oxcart import DecisionTreeRegressor, DecisionTreeRegressorCV, RandomForestRegressor

ALL = ("hour", "weekday", "month")


FIXED_CET = datetime.timezone(datetime.timedelta(hours=1), "CET")


def rides(zone=None, n_rows=3000):
    rng = np.random.default_rng(0)
    times = pd.Series(
        pd.to_datetime(rng.integers(0, 10**8, n_rows), unit="s", utc=zone is not None)
    )
    times = times if zone is None else times.dt.tz_convert(zone)
    X = pd.DataFrame({"x": rng.random(n_rows), "pickup": times})
    return X, 10.0 * (times.dt.day_of_week > 4) + 4 * (times.dt.hour > 6) + 2 * times.dt.month.isin(
        [12, 1, 2]
    ) + (X["x"] > 0.5)


def parts_of(times, **parameters):
    tree = DecisionTreeRegressor(**parameters).fit(pd.DataFrame({"t": times}), np.ones(len(times)))
    return tree.model_.schema.columns[0].calendar


@pytest.mark.parametrize(
    ("start", "end", "step", "parts"),
    [
        ("2020-01-01", "2020-01-01 23:00", "min", ()),
        ("2020-01-01", "2020-01-05", "h", ("hour",)),
        ("2020-01-01", "2020-12-31", "h", ("hour", "weekday")),
        ("2020-01-01", "2021-12-31", "h", ALL),
        ("2020-01-01", "2023-12-31", "D", ("weekday", "month")),
        ("2020-01-01", "2023-12-31", "W", ("month",)),
        ("2000-01-01", "2023-12-31", "BMS", ("month",)),
        ("2000-01-01", "2023-12-31", "ME", ("month",)),
        ("1950-01-01", "2023-12-31", "YS", ()),
    ],
)
def test_a_part_is_used_where_the_span_and_the_resolution_give_it_a_meaning(
    start, end, step, parts
):
    times = pd.date_range(start, end, freq=step)
    assert parts_of(times) == parts_of(times[::-1]) == parts
    assert parts_of(times, calendar=False) == ()


def test_a_daily_reading_has_no_hour_although_summer_time_moves_it():
    days = pd.date_range("2020", "2021", tz="UTC")
    assert (
        parts_of(days.tz_convert("Europe/Paris"))
        == parts_of(days.tz_convert("Atlantic/Azores"))
        == ("weekday",)
    )


@pytest.mark.parametrize(
    "zone",
    [
        None,
        "Europe/Berlin",
        tz.gettz("America/Denver"),
        tz.tzoffset(None, 19_800),
        tz.tzutc(),
        FIXED_CET,
    ],
)
def test_the_tree_is_that_of_the_parts_added_by_hand(zone):
    X, y = rides(zone)
    tree = DecisionTreeRegressorCV().fit(X, y)
    assert tree.get_n_leaves() == 16 and tree.score(X, y) > 0.9999
    assert (tree.n_features_in_, list(tree.feature_names_in_)) == (2, ["x", "pickup"])
    assert set(tree.model_.nodes.feature) == {-2, 0, 1}
    assert tree.feature_importances_ == pytest.approx([0.01, 0.99], abs=0.003)
    if zone:
        in_tokyo = X.assign(pickup=X["pickup"].dt.tz_convert("Asia/Tokyo"))
        assert_array_equal(tree.predict(in_tokyo), tree.predict(X))
        assert "zoneinfo" not in tree.model_.schema.columns[1].time_zone


def test_a_zone_without_a_name_has_no_calendar():
    assert (
        parts_of([datetime.datetime(2020, 1, day, tzinfo=tz.tzlocal()) for day in range(1, 30)])
        == ()
    )


@settings(max_examples=60)
@given(
    st.datetimes(datetime.datetime(2, 1, 1), datetime.datetime(9998, 1, 1)).map(
        lambda it: it.replace(microsecond=0)
    )
    | st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)),
    st.sampled_from(["UTC", "Europe/Dublin", "Pacific/Apia", "Asia/Kathmandu", "America/St_Johns"]),
)
def test_the_parts_are_those_of_pythons_own_calendar(instant, zone):
    model = DecisionTreeRegressor(max_depth=1).fit(*rides(zone, 300)).model_
    instant = instant.replace(tzinfo=datetime.UTC)
    local = instant.astimezone(zoneinfo.ZoneInfo(zone))
    expected = [local.hour, local.weekday(), local.month - 1]
    assert model._encode_row([0, instant])[2:] == expected
    table = model.encoder.encode(pl.DataFrame({"x": 0.0, "pickup": [instant]}))
    assert np.ravel(table[2:]).tolist() == expected


def test_one_row_may_hold_any_type_of_datetime():
    X, y = rides()
    model = DecisionTreeRegressor().fit(X, y).model_
    for text in ("1969-12-27 06:59:59.999999999", "1972-03-04 07:00"):
        stamp = pd.Timestamp(text)
        expected = model._encode_row([0, stamp.floor("us").to_pydatetime()])
        assert expected[2:4] == [stamp.hour, 5]
        for cell in (stamp, stamp.as_unit("ns").to_numpy(), np.datetime64(text, "us"), text):
            assert model._encode_row([0, cell]) == expected
    for cell in (None, pd.NaT, np.datetime64("NaT", "ns")):
        assert np.isnan(model._encode_row([0, cell])[1:]).all()
    with pytest.raises(ValueError, match="now holds datetimes with a zone"):
        model.predict_one([0, pd.Timestamp("2020", tz="UTC")])
    assert model.predict(X[:1].assign(pickup=None))[0] == model.predict_one([X.x[0], None])


def test_conditions_read_as_people_say_them():
    tree = DecisionTreeRegressor().fit(*rides())
    assert str(tree.rules()[-1]).startswith(
        "If pickup is a Saturday or Sunday and hour of pickup > 6 "
        "and pickup is in December to February and x > 0.5"
    )
    assert "pickup is on Monday to Friday" in str(tree.rules()[0])
    steps = str(tree.explain({"x": 0, "pickup": datetime.datetime(2024, 3, 2, 5)}))
    assert "weekday of pickup is Saturday, so pickup is a Saturday or Sunday" in steps
    assert "hour of pickup is 5, so hour of pickup <= 6" in steps
    assert "weekday of when in {Saturday, Sunday}" in oxcart.export_text(
        tree, feature_names=["a", "when"]
    )
    with pytest.raises(AttributeError, match="splits the hour of 'pickup', so it has no tree_"):
        _ = tree.tree_


def mean_given(model, row, known, node=0):
    """The tree's mean prediction where only the ``known`` columns of an encoded row are known."""
    nodes = model.nodes
    if nodes.is_leaf[node]:
        return nodes.value[node, 0, 0]
    children, weights = (
        [nodes.children_left[node], nodes.children_right[node]],
        nodes.n_node_samples,
    )
    if nodes.feature[node] not in known:
        return (
            sum(mean_given(model, row, known, it) * weights[it] for it in children) / weights[node]
        )
    value = row[nodes._feature[node]]
    is_left = (
        value in nodes.left_codes[node]
        if node in nodes.left_codes
        else value <= nodes.threshold[node]
    )
    return mean_given(model, row, known, children[not is_left])


def test_shap_values_and_partial_dependence_take_the_column_as_a_whole():
    X, y = rides()
    X = X.assign(dropoff=X["pickup"].to_numpy()[::-1])
    y = y * (1 + X["x"]) * (1 + (X["dropoff"].dt.hour > 11))
    tree = DecisionTreeRegressor(max_leaf_nodes=25).fit(X, y)
    model, rows = tree.model_, [tree.model_._encode_row(row) for row in X[:5].to_dict("records")]
    expected = np.zeros((5, 3))
    for (at, row), order in itertools.product(enumerate(rows), itertools.permutations(range(3))):
        means = [mean_given(model, row, order[:count]) for count in range(4)]
        expected[at, order] += np.diff(means) / math.factorial(3)
    assert_allclose(tree.shap_values(X[:5]), expected, atol=1e-10)
    grid = X[["dropoff", "pickup"]][:5].to_numpy()
    means = tree._compute_partial_dependence_recursion(grid, [2, 1])
    assert_allclose(means, [mean_given(model, row, [1, 2]) for row in rows])
    assert partial_dependence(tree, X, ["x"], method="recursion")["average"].shape == (1, 100)


def test_a_forest_shuffles_a_column_with_its_parts_and_keeps_them_in_a_warm_start():
    X, y = rides()
    forest = RandomForestRegressor(10, warm_start=True, random_state=0).fit(X, y)
    # Shuffling adds twice the variance that a column explains.
    assert forest.oob_importances(X, y).mean == pytest.approx([0.5, 2 * y.var() - 0.5], rel=0.1)
    one_day = X["pickup"] < "1970-01-03"
    forest.set_params(n_estimators=11).fit(X[one_day], y[one_day])
    assert forest.model_.schema.columns[1].calendar == ALL
    copy = pickle.loads(pickle.dumps(forest))
    assert_array_equal(copy.predict(X), forest.predict(X))
    assert_allclose(
        forest.shap_values(X[:9]).sum(1) + forest.model_.expected_value, forest.predict(X[:9])
    )


def test_a_monotonic_column_has_no_calendar():
    X, y = rides()
    tree = DecisionTreeRegressor(monotonic_cst={"pickup": 1}).fit(X, y)
    assert (np.diff(tree.predict(X.sort_values("pickup").assign(x=0.3))) >= 0).all()
    assert DecisionTreeRegressor(monotonic_cst=[1, 0]).fit(X, y).score(X, y) > 0.99


def test_a_file_whose_parts_do_not_suit_the_tree_is_refused(tmp_path):
    model = DecisionTreeRegressor().fit(*rides("Asia/Tokyo")).model_
    model.save(tmp_path / "m.json")
    assert oxcart.load(tmp_path / "m.json") == model
    x, pickup = model.schema.columns
    for columns in [
        (x, pickup._replace(calendar=ALL[::-1])),
        (x, pickup._replace(calendar=ALL[:2])),
        (x._replace(calendar=ALL), pickup._replace(calendar=())),
        (x, pickup._replace(kind="date")),
    ]:
        with pytest.raises(ValueError, match=r"do not (suit|match)"):
            oxcart.Model(model.tree, model.schema._replace(columns=columns)).save(
                tmp_path / "m.json"
            )
