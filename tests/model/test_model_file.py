import json
import pickle
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_tables import as_document, banded, classifier, numeric_table, regressor
from numpy.testing import assert_array_equal

import oxcart
from oxcart.schema.types import Column, Kind, Reading, Target

SAVED = Path(__file__).with_name("saved")


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "model.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return oxcart.load(path)

    return load


@pytest.fixture
def document():
    return json.loads((SAVED / "version-1.json").read_bytes())


def test_version_1_still_loads():
    model = oxcart.load(SAVED / "version-1.json")
    rows = [["fig", 1.5], ["fig", 9.0], ["fig", None], ["kiwi", 9.0], ["kiwi", None]]
    assert [model.predict_one(row) for row in rows] == ["keep", "sell", "sell", "wait", "keep"]
    assert model.feature_names == ("fruit", "days")
    assert model.schema.reading == Reading(
        ("-999",), ("NA",), ("days",), (("days", "d"),), separator=";", decimal=",", day_first=True
    )


def test_version_1_with_every_kind_of_column_still_loads():
    model = oxcart.load(SAVED / "version-1-regression.json")
    assert {column.kind for column in model.schema.columns} == set(get_args(Kind)) - {"time"}
    assert model.schema.columns[-1].time_zone == "Europe/Oslo"
    row = dict.fromkeys(model.feature_names)
    assert model.predict_one(row | {"size": "small"}) == [0.1, -1e300]
    assert model.predict_one(row | {"size": "large"}) == [2.5, 1e300]


@pytest.mark.parametrize("name", ["version-2", "version-2-regression"])
def test_version_2_still_loads_alike_from_both_encodings(name):
    """The binary file stores residuals, so any change in their estimates shows here."""
    forest, tree = (oxcart.load(SAVED / f"{name}.{suffix}") for suffix in ("forest", "json"))
    assert forest.trees[1] == tree != forest.trees[0]


def test_a_model_survives_a_file_and_a_pickle(mixed, tmp_path):
    model, frame = mixed
    model.save(tmp_path / "model.json")
    for again in (oxcart.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert again == model
        assert_array_equal(again.predict(frame), model.predict(frame), strict=True)
    assert pickle.loads(pickle.dumps(model.tree)) == model.tree
    assert_array_equal(pickle.loads(pickle.dumps(model.nodes)).value, model.nodes.value)


@given(
    st.lists(st.tuples(st.floats(), st.floats(allow_nan=False, allow_infinity=False)), min_size=1)
)
def test_every_float_comes_back_bit_for_bit(rows):
    X, y = np.array(rows).T
    model = regressor(X[:, np.newaxis], y)
    again = pickle.loads(pickle.dumps(model)).nodes
    for name in ("threshold", "below", "above", "value", "impurity", "gain"):
        assert getattr(again, name).tobytes() == getattr(model.nodes, name).tobytes()


def test_constrained_probabilities_come_back():
    X, y = numeric_table(0)
    model = classifier(X, banded(y, 2), monotonic_cst=[1, -1, 0, 0])
    assert_array_equal(pickle.loads(pickle.dumps(model)).nodes.value, model.nodes.value)


def test_levels_and_classes_keep_their_types():
    model = classifier([[0], [1]], [0, 1], categorical_features=[0])
    levels = (
        -np.inf,
        -(2**63),
        False,
        0.1,
        2**64 - 1,
        10**30,
        1e300,
        np.inf,
        "inf",
        '\0"\\\U0001f333',
    )
    schema = model.schema._replace(
        columns=(Column("\n", "category", levels),), targets=(Target("y", (1.0, 2.0), "float32"),)
    )
    again = pickle.loads(pickle.dumps(oxcart.Model(model.tree, schema)))
    assert repr(again.schema) == repr(schema)
    assert again.classes.dtype == np.float32


def test_many_classes_stay_compact():
    model = classifier(np.random.default_rng(0).random((2_000, 2)), np.arange(2_000) % 400)
    assert len(pickle.dumps(model)) < 120 * len(model.nodes)


def test_laying_the_file_out_anew_is_no_edit(load, mixed):
    text = json.dumps(as_document(mixed[0]), indent=2, sort_keys=True).replace("\n", "\r\n")
    assert load(text.encode("utf-8-sig")) == mixed[0]


def test_every_truncation_is_reported(load):
    data = (SAVED / "version-1.json").read_bytes().rstrip()
    for length in range(len(data)):
        with pytest.raises(ValueError, match=r"model\.json: .*truncated"):
            load(data[:length])


def scalars(part, path=()):
    if isinstance(part, dict | list):
        for key in part if isinstance(part, dict) else range(len(part)):
            yield from scalars(part[key], (*path, key))
    else:
        yield path, part


def edited(document, path, value):
    document = json.loads(json.dumps(document))
    reduce(getitem, path[:-1], document)[path[-1]] = value
    return document


def test_every_single_edit_is_detected(load, document):
    changes = {
        bool: lambda flag: not flag,
        int: lambda n: n + 1,
        float: lambda x: np.nextafter(x, 99),
    }
    for path, value in scalars(document):
        change = changes.get(type(value), lambda text: f"{text}x")
        with pytest.raises(ValueError, match=r"edited|newer|not an oxcart"):
            load(edited(document, path, change(value)))


CLASSES = "tree.values.classification"


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("version", 4, "newer"),
        ("tree.nodes.left.0", 0, "cyclic"),
        ("tree.nodes.right.1", 1, "cyclic"),
        ("tree.nodes.right.0", 1, "two parents"),
        ("tree.nodes.right.0", 99, "out of range"),
        ("tree.nodes.left.0", -1, "line 1"),
        ("tree.nodes.weight", [1], "differ in length"),
        ("tree.nodes.weight.2", 0, "weight"),
        ("tree.nodes.n_rows.0", 1, "rows"),
        ("tree.nodes.impurity.0", "nan", "a number"),
        ("tree.nodes.impurity.0", -1, "impurity"),
        ("tree.n_features", 2**31, "columns"),
        ("tree.criterion", "poisson", "criterion"),
        ("tree.splits.feature.0", 2, "feature"),
        ("tree.splits.feature.0", 1, "kind or levels"),
        ("tree.splits.gain", [], "splits"),
        ("tree.splits.gain.0", "inf", "gain"),
        ("tree.splits.cut.1", [2, 1, 3], "threshold"),
        ("tree.splits.cut.1", None, "no levels"),
        ("tree.splits.levels.0", [[0], [0]], "repeated"),
        ("tree.splits.levels.0", [[0], [7]], "kind or levels"),
        (f"{CLASSES}.n_classes", [2**31], "classes"),
        (f"{CLASSES}.n_classes", [4], "classes"),
        (f"{CLASSES}.count.0", 2**32 - 1, "class weights"),
        (f"{CLASSES}.class.0", 3, "out of range"),
        (f"{CLASSES}.weight.0", "inf", "too large"),
        (f"{CLASSES}.constrained", [0.5], "constrained"),
        ("schema", None, "edited"),
        ("schema.columns.1.name", "fruit", "two columns"),
        ("schema.columns.0.levels.1", "fig", "repeated level"),
        ("schema.columns.0.levels.1", {"number": "1e"}, "malformed"),
        ("schema.targets", [], "targets"),
        ("tree.code", "print()", "unknown field"),
    ],
)
def test_a_broken_structure_is_named(load, document, path, value, cause):
    keys = [int(key) if key.isdigit() else key for key in path.split(".")]
    with pytest.raises(ValueError, match=cause):
        load(edited(document, keys, value))


def test_weights_that_overflow_in_only_one_output_are_refused(load):
    document = as_document(classifier([[0], [1]], [[0, 0], [1, 1]]))
    document["tree"]["values"]["classification"]["weight"] = [1.7e308, 1, 9e307, 1]
    with pytest.raises(ValueError, match="too large"):
        load(document)


def test_a_newer_file_is_reported_whatever_it_holds(load):
    with pytest.raises(ValueError, match="version 7, which is newer"):
        load({"format": "oxcart-model", "forest": [], "version": 7})


@pytest.mark.parametrize(
    "content", [b"a,b\n1,2\n", b"{}", b"[" * 10**5, b'{"a":' * 10**5 + b"}", pickle.dumps(print)]
)
def test_other_files_are_refused(load, content):
    with pytest.raises(ValueError, match="not an oxcart model"):
        load(content)


@pytest.mark.parametrize("dtype", ["<U1", "U", "V8", "int8", "(2,)O", "no such type"])
def test_a_dtype_that_does_not_hold_the_classes_is_refused(mixed, dtype):
    model, _ = mixed
    schema = model.schema._replace(targets=(model.schema.targets[0]._replace(dtype=dtype),))
    with pytest.raises(ValueError, match="dtype"):
        oxcart.Model(model.tree, schema)


def test_a_corrupt_pickle_is_a_value_error(mixed):
    with pytest.raises(ValueError, match="checksum"):
        pickle.loads(pickle.dumps(mixed[0]).replace(b"medium", b"Medium"))
