"""Trees of extreme shapes, and real tables."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from export_engines import assert_agrees, classifier, memoriser, regressor

from oxcart import read_table
from oxcart.render.export import dialects
from oxcart.render.export.onnx import MAX_DEPTH

PENGUINS = Path(__file__).parents[3] / "examples" / "penguins.csv"


def chain(depth):
    frame = pl.DataFrame({"x": np.arange(depth + 1.0)})
    model = classifier(frame, np.arange(depth + 1) % 2)
    assert model.depth == depth
    return model, frame


@pytest.fixture(scope="session")
def long_chain():
    return chain(3000)


def test_penguins(engine):
    frame = pl.read_csv(PENGUINS, null_values="NA")
    assert_agrees(engine, classifier(frame.drop("species"), frame["species"]), frame)
    weighed = frame.drop_nulls("body_mass_g")
    assert_agrees(engine, regressor(weighed.drop("body_mass_g"), weighed["body_mass_g"]), frame)


@pytest.fixture(scope="session")
def flights(shared):
    """Times with a zone, gaps and thousands of levels, most of which the tree has not seen."""
    table = read_table(shared / "data" / "tables" / "flights.csv.gz").sample(2000, seed=0)
    landed = table[:1000].drop_nulls("arr_delay")
    return regressor(landed.drop("arr_delay"), landed["arr_delay"]), table


def test_flights(engine, flights):
    assert_agrees(engine, *flights)


@pytest.mark.parametrize(("fit", "y"), [(classifier, ["a", "b", "b"]), (regressor, [1, 2, 4])])
def test_a_lone_leaf(engine, fit, y):
    frame = pl.DataFrame({"x": [1.0, 1.0, 1.0]})
    model = fit(frame, y)
    assert model.n_leaves == 1
    assert_agrees(engine, model, frame)


def test_unnamed_columns(engine):
    X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    frame = pl.DataFrame(X, schema=["x0", "x1", "x2"])
    assert_agrees(engine, classifier(X, X[:, 0] * X[:, 2] > 0), frame)


def test_monotonic_probabilities(engine):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"a": rng.normal(size=300), "b": rng.normal(size=300)})
    y = frame["a"].to_numpy() + rng.normal(size=300) > 0
    assert_agrees(engine, classifier(frame, y, monotonic_cst=[1, 0]), frame)


def test_many_levels(engine):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"code": [f"c{n}" for n in rng.integers(0, 500, 1500)]})
    assert_agrees(engine, regressor(frame[:1000], rng.normal(size=1000), max_depth=4), frame)


def test_a_chain_deeper_than_any_parser_nests(database, long_chain):
    model, frame = long_chain
    rows = frame.gather_every(97)
    database.load(rows)
    assert database.select(model.to_sql(database.name)) == model.predict(rows).tolist()


def test_a_deep_chain_in_python(python, long_chain):
    model, frame = long_chain
    assert_agrees(python, model, frame.gather_every(97))


def test_a_balanced_tree_fits_in_the_stack_of_sqlites_parser(sqlite):
    seconds = pl.Series("at", np.arange(2**11) * 10**6).cast(pl.Datetime("us"))
    frame = seconds.to_frame()
    model = regressor(frame, np.arange(2**11))
    assert model.depth == 11
    sqlite.load(frame)
    inner = f"SELECT {model.to_sql('sqlite')} AS y FROM t ORDER BY row_position"
    rows = sqlite.connection.execute(f"SELECT y FROM (SELECT y FROM ({inner}))")
    assert [y for (y,) in rows] == list(range(2**11))


def test_sqlite_compiles_no_constant_ahead_of_the_rows(sqlite):
    """It searches the constants that it sets up in advance, which takes quadratic time."""

    def steps_ahead(n_leaves):
        rng = np.random.default_rng(0)
        numbers, days = rng.normal(size=n_leaves), rng.integers(0, 10**5, n_leaves)
        frame = pl.DataFrame({"x": numbers, "day": pl.Series(days).cast(pl.Date)})
        sqlite.load(frame)
        query = f"EXPLAIN SELECT {memoriser(frame).to_sql('sqlite')} FROM t"
        opcodes = [step[1] for step in sqlite.connection.execute(query)]
        return len(opcodes) - opcodes.index("Halt")

    # The numbers of the weekdays and the months are set up once each.
    assert steps_ahead(800) <= steps_ahead(50) + 12


def test_sql_past_the_limit_is_refused(monkeypatch):
    model = memoriser(pl.DataFrame({"x": range(11)}))
    monkeypatch.setattr(dialects.DuckDB, "max_leaves", 10)
    with pytest.raises(ValueError, match="11 leaves, and the limit for DuckDB is 10"):
        model.to_sql("duckdb")


def test_sql_drops_splits_that_cannot_change_the_result():
    model = classifier(pl.DataFrame({"x": [1, 1, 1, 2]}), ["a", "a", "b", "a"])
    assert model.n_leaves == 2
    assert model.to_sql("postgres") == "('a')"


def test_onnx_runs_at_its_depth_limit_and_refuses_past_it(onnx, long_chain):
    assert_agrees(onnx, *chain(MAX_DEPTH))
    with pytest.raises(ValueError, match="3,000 deep, and the limit for ONNX is 1,000"):
        long_chain[0].to_onnx()


def test_onnx_refuses_a_table_of_probabilities_past_its_limit(monkeypatch):
    monkeypatch.setattr("oxcart.render.export.onnx.MAX_PROBABILITIES", 8)
    with pytest.raises(ValueError, match="limit for ONNX is 8 probabilities"):
        classifier([[0], [1], [2]], [0, 1, 2]).to_onnx()


def test_onnx_counts_sets_of_levels_towards_its_limit(monkeypatch):
    # One split, with half of the levels on each side.
    model = classifier(
        np.c_[:4000], np.arange(4000) % 2, categorical_features=[0], category_penalty=0
    )
    size = model.to_onnx().ByteSize()
    monkeypatch.setattr("oxcart.render.export.onnx_graph.MAX_BYTES", size + 4000)
    model.to_onnx()
    monkeypatch.setattr("oxcart.render.export.onnx_graph.MAX_BYTES", size - 4000)
    with pytest.raises(ValueError, match="sets of levels need over"):
        model.to_onnx()


def test_onnx_loads_a_deep_tree_of_few_levels(onnx):
    """ONNX Runtime 1.23 takes minutes to load this if it can unroll the sets."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.integers(30, size=5000) for name in "abcd"})
    params = {"splitter": "random", "categorical_features": [0, 1, 2, 3], "random_state": 0}
    assert_agrees(onnx, regressor(frame, rng.normal(size=5000), **params), frame)
