import math
import re
from calendar import day_name, month_name
from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
from described import SIZES, chain, mixed_frame, mixed_model, penguins, probes, stump
from hypothesis import example, given, settings
from hypothesis import strategies as st

import oxcart
from oxcart.schema.conditions import Cut


def read_duration(text):
    sign, days, hours, minutes, seconds = re.fullmatch(
        r"(-?)(?:(\d+) days? ?)?(?:(\d+):(\d+):([\d.]+))?", text
    ).groups("0")
    size = timedelta(int(days), float(seconds), hours=int(hours), minutes=int(minutes))
    return -size if sign else size


READERS = {
    "number": float,
    "single": lambda text: float(np.float32(text)),
    "day": date.fromisoformat,
    "time": datetime.fromisoformat,
    "zoned": datetime.fromisoformat,
    "wait": read_duration,
    "size": SIZES.index,
}


def read_calendar(words):
    """The weekdays or months in ``Friday, on Sunday or on Tuesday to Thursday``."""
    names = [*day_name, *day_name, *month_name[1:], *month_name[1:]]
    runs = [run.split(" to ") for run in re.split("(?:, | or )(?:on |in )?", words)]
    starts = [names.index(run[0]) for run in runs]
    ends = [names.index(run[-1], start) for run, start in zip(runs, starts, strict=True)]
    return {
        name for start, end in zip(starts, ends, strict=True) for name in names[start : end + 1]
    }


def read_test(text):
    """A printed test as its column's name and a function of a present value."""
    if found := re.fullmatch(r"(\w+) is (?:a|on|in) (.+)", text):
        return found[1], lambda value: {f"{value:%A}", f"{value:%B}"} & read_calendar(found[2])
    if found := re.fullmatch(r"(.*)hour of (\w+)(.*)", text):
        _, passes = read_test(f"{found[1]}number{found[3]}")
        return found[2], lambda value: passes(value.hour)
    if found := re.fullmatch(r"(\w+) is (not )?missing( or unseen)?", text):
        return found[1], lambda value: bool(found[2])
    if found := re.fullmatch(r"(\w+) is (\w+)", text):
        return found[1], lambda value: str(value) == found[2]
    if found := re.fullmatch(r"(\w+) (not )?in \{(.*)\}", text):
        return found[1], lambda value: (value in found[3].split(", ")) != bool(found[2])
    found = re.fullmatch(r"(?:(.+) < )?(\w+) (<=|>) (.+)", text)
    low, name, operator, bound = found.groups()
    read = READERS[name]

    def passes(value):
        value = read(value) if name == "size" else value
        return (value <= read(bound)) == (operator == "<=") and (not low or read(low) < value)

    return name, passes


def read_sentence(sentence, known_levels):
    """What a reader would make of a rule, with nothing but its text."""
    tests, also = re.fullmatch(r"If (.*), then .*\)\.(?: Also for (.*)\.)?", sentence).groups("")
    checks = []
    for text in tests.split(" and "):
        test, gaps = re.fullmatch(r"\(?(.*?)( or missing(?: or unseen)?)?\)?", text).groups("")
        name, passes = read_test(test)
        gaps += "".join(words for words in also.split(", ") if words.endswith(f" {name}"))
        gaps += test if " is missing" in test else ""
        checks.append((name, passes, "missing" in gaps, "unseen" in gaps or " not in " in test))

    def holds(row):
        for name, passes, missing, unseen in checks:
            value = row[name]
            known = name not in known_levels or value in known_levels[name]
            yield missing if value is None else passes(value) if known else unseen

    return lambda row: all(holds(row))


@settings(max_examples=8)
@example(161, 0, "best")
@given(st.integers(0, 10_000), st.sampled_from([0, 0.2]), st.sampled_from(["best", "random"]))
def test_every_row_meets_exactly_its_leafs_rule(seed, gaps, splitter):
    model, training = mixed_model(seed, gaps, splitter)
    known = {column.name: column.levels for column in model.schema.columns if column.levels}
    rules = model.rules()
    sentences = [read_sentence(str(rule), known) for rule in rules]
    rows = training[:30] + probes(seed, 70)
    frame = mixed_frame([{**row, "size": None} for row in rows])
    frame = frame.with_columns(size=pl.Series([row["size"] for row in rows]))
    for row, leaf in zip(rows, model.apply(frame), strict=True):
        assert [rule.leaf for rule in rules if rule.matches(row)] == [leaf]
        read = [r.leaf for r, true in zip(rules, sentences, strict=True) if true(row)]
        # A sentence says nothing of gaps in a column that had none.
        has_new_gap = any(
            row[it.name] not in known.get(it.name, {row[it.name]} - {None})
            for it in model.schema.columns
            if not it.has_missing
        )
        assert read == [leaf] or (has_new_gap and not read)
        explanation = model.explain(row)
        assert (explanation.leaf, explanation.prediction) == (leaf, model.predict_one(row))
        assert all(step.condition.holds(step.value) for step in explanation.steps)


def test_support_and_confidence_are_the_training_rows():
    X, y = penguins()
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = oxcart.DecisionTreeClassifier(max_depth=3).fit(X, y, weights).model_
    leaves = model.apply(X)
    assert sorted(rule.leaf for rule in model.rules()) == sorted(set(leaves))
    for rule in model.rules():
        inside = leaves == rule.leaf
        right = inside & (y.to_numpy() == rule.prediction)
        assert rule.n_rows == inside.sum()
        assert rule.support == pytest.approx(weights[inside].sum() / weights.sum())
        assert rule.confidence == pytest.approx(weights[right].sum() / weights[inside].sum())


def test_a_columns_conditions_are_merged():
    model = stump([310, 313, 314, 319, 321], "aabbc").model_
    assert str(model.rules()).splitlines() == [
        "If x <= 313, then the class is a (2 rows, support 40%, confidence 100%).",
        "If 313 < x <= 320, then the class is b (2 rows, support 40%, confidence 100%).",
        "If x > 320, then the class is c (1 row, support 20%, confidence 100%).",
    ]


@pytest.mark.parametrize(
    ("values", "printed"),
    [
        ([0.1, 0.14691357802468], "0.123456"),
        ([-0.14691357802468, -0.1], "-0.123457"),
        ([0.123456781, 0.123456799], "0.12345679"),
        ([1234567.0, 1234568.0], "1234567"),
        ([1234567.25, 1234567.75], "1234567.5"),
        ([-4, -1], "-3"),
        ([time(9), time(9, 2)], "09:01"),
        ([time(23, 0, 1), time(23, 0, 4)], "23:00:02"),
        ([0, 2.46913578e-9], "1.23456e-09"),
        ([0, 2.46913578e300], "1.23456e+300"),
        ([1.0, math.nextafter(1, 2)], "1"),
        ([-math.inf, 0], "-inf"),
        (np.float32([42.3, 42.4]), "42.35"),
        (np.float32([8.84, 8.85]), "8.845"),
        (np.float32([-0.3, 0.1]), "-0.100001"),
        ([datetime(1969, 1, 1), datetime(1969, 1, 4)], "1969-01-02"),
        ([datetime(2024, 1, 1), datetime(2024, 1, 1, 0, 0, 3)], "2024-01-01 00:00:01"),
        ([timedelta(0), timedelta(milliseconds=2001)], "0:00:01.0005"),
    ],
)
def test_a_threshold_is_printed_short_and_kept_exact(values, printed):
    model = stump(pl.Series(values, strict=False)).model_
    (condition,) = model.rules()[0].conditions
    assert condition.wording()[0] == f"x <= {printed}"
    assert condition.high.threshold == model.nodes.threshold[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("centre", [0, 1000])
def test_printed_rules_sort_continuous_training_rows(dtype, centre):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(centre, 0.1, (200, 2)).astype(dtype), ["number", "single"])
    model = oxcart.DecisionTreeClassifier().fit(frame, rng.integers(2, size=200)).model_
    sentences = {rule.leaf: read_sentence(str(rule), {}) for rule in model.rules()}
    for row, leaf in zip(frame.to_dicts(), model.apply(frame), strict=True):
        assert [found for found, true in sentences.items() if true(row)] == [leaf]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (0.0123456789, "0.0123457, so x <= 0.123456"),
        (0.123456, "0.123456, so x <= 0.123456"),
        (0.1234567, "0.1234567, so x <= 0.1234567"),
        (0.123456789, "0.123456789, so x <= 0.123456789"),
        (0.12345679, "0.123457, so x > 0.123456"),
    ],
)
def test_a_step_is_true_as_printed(value, reason):
    model = stump([0.1, 0.14691357802468]).model_
    assert str(model.explain([value]).steps[0]) == f"x is {reason} (1 row)"


def test_a_step_between_whole_days_gives_the_hour_if_the_row_has_one():
    model = stump([datetime(2024, 1, 1), datetime(2024, 1, 4)]).model_
    for hour, side in ((6, "<="), (18, ">")):
        (step,) = model.explain([datetime(2024, 1, 2, hour)]).steps
        assert f"so x {side} 2024-01-02 12:00:00 " in str(step)


def test_a_lone_leaf_and_several_outputs():
    X = [[0.0], [1.0]]
    lone = oxcart.DecisionTreeRegressor().fit(X, [2.5, 2.5]).model_
    assert str(lone.rules()) == "For every row, the value is 2.5 (2 rows, support 100%)."
    assert lone.rules()[0].confidence is None
    assert lone.explain([7]).steps == ()
    both = oxcart.DecisionTreeClassifier().fit(X, [["a", "x"], ["b", "x"]]).model_.rules()[1]
    assert (both.prediction, both.confidence) == (("b", "x"), (1, 1))
    assert "output 0 is b and output 1 is x" in str(both)


def test_an_explanation_gives_the_value_and_the_side():
    model = stump([1.0, 2.0, 3.0], "abb").model_
    assert str(model.explain({"x": 1.25})).splitlines() == [
        "1. x is 1.25, so x <= 1.5 (1 row)",
        "Leaf 1: the class is a (1 row, support 33.3%, confidence 100%).",
    ]
    assert "x is missing, which goes with x > 1 (2 rows)" in str(model.explain({"x": None}))


def test_levels_that_could_be_misread_are_quoted():
    model = stump(["a, b", "", " c", "d", "e", "f", "g"], "xxxyyyy").model_
    assert "x in {'', ' c', 'a, b'}" in str(model.rules())


def test_a_deep_chain_has_rules_and_explanations():
    model = chain()
    rules = model.rules()
    assert len(rules) == 20_001
    assert max(len(rule.conditions) for rule in rules) == 1
    assert max(len(model.explain([value]).steps) for value in (0, 20_000)) == 20_000


@given(st.floats(-1e19, 1e19))
def test_the_last_whole_number_is_the_last_to_go_left(threshold):
    whole = Cut(threshold, -math.inf, math.inf).last_whole
    assert float(whole) <= threshold < float(whole + 1)
