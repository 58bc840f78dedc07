"""``fit --trees``, and what the other commands do with a forest."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import oxcart
from oxcart.ensemble import RandomForestClassifier, RandomForestRegressor
from oxcart.workflow import resampling


@pytest.fixture
def forest(run):
    run("fit penguins.csv -t species --trees 5 -o forest")
    return oxcart.load("forest")


@pytest.mark.parametrize(
    ("target", "kind", "name", "oracle"),
    [
        ("island", RandomForestClassifier, "accuracy", metrics.accuracy_score),
        ("body_mass_g", RandomForestRegressor, "r2", metrics.r2_score),
    ],
)
def test_each_row_is_scored_by_the_trees_that_did_not_draw_it(
    run, penguins, target, kind, name, oracle
):
    table = penguins.drop_nulls(target).with_columns(w=pl.int_range(pl.len()) % 3)
    table.write_csv("t.csv")
    report = run.json(
        f"fit t.csv -t {target} --weight w --weight-kind sampling --trees 6 -o forest"
    )
    X, y, w = table.drop(target, "w"), table[target].to_numpy(), table["w"].to_numpy()
    fitted = kind(6, min_samples_split="auto", random_state=0).fit(X, y, w)
    twin = fitted.model_
    assert np.array_equal(oxcart.load("forest").apply(X), twin.apply(X))

    is_out = (
        np.array([np.bincount(own, minlength=len(y)) for own in fitted.estimators_samples_]) == 0
    )
    rows = is_out.any(axis=0) & (w > 0)
    if kind is RandomForestClassifier:
        shares = np.einsum("tr,trc->rc", is_out, [t.predict_proba(X) for t in twin.trees])
        predicted = twin.classes[shares[rows].argmax(axis=1)]
    else:
        values = np.array([tree.predict(X) for tree in twin.trees])
        predicted = np.average(values[:, rows], axis=0, weights=is_out[:, rows])
    expected = oracle(y[rows], predicted, sample_weight=w[rows])
    assert report["out_of_bag"][name] == pytest.approx(expected)
    recorded = {(score.source, score.name): score for score in oxcart.load("forest").scores}
    assert recorded["oob", name].value == pytest.approx(expected, abs=1e-5)


def test_shuffling_finds_the_predictor_of_a_rare_event_in_any_order_of_rows(run, monkeypatch):
    monkeypatch.setattr(resampling, "MOST_SHUFFLED_ROWS", 1000)
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.random((3000, 4)), ["a", "b", "risk", "c"])
    chance = 0.01 + 0.2 * (table["risk"].to_numpy() > 0.8)
    table.with_columns(y=random.random(3000) < chance).write_csv("t.csv")
    found = run.json("fit t.csv -t y --trees 20")["oob_importances"]
    pl.read_csv("t.csv").reverse().write_csv("reversed.csv")
    assert run.json("fit reversed.csv -t y --trees 20")["oob_importances"] == found
    assert found.pop("risk")["mean"] > 3 * max(abs(other["mean"]) for other in found.values())
    assert "if shuffled\nrisk " in run("fit t.csv -t y --trees 20").stdout


def test_rows_that_every_tree_draws_are_counted(run):
    line = "fit penguins.csv -t species --trees"
    assert "The out-of-bag scores lack" in run(f"{line} 3").stdout
    for weights in ("balanced", "Chinstrap=1000"):
        assert "scores lack" not in run(f"{line} 30 --class-weight {weights}").stdout


def test_a_forest_predicts_is_scored_and_is_explained(run, forest, penguins):
    predicted = run.table("predict forest penguins.csv --proba")
    assert predicted["prediction"].to_list() == forest.predict(penguins).tolist()
    assert np.array_equal(predicted.drop("prediction"), forest.predict_proba(penguins))
    accuracy = (predicted["prediction"] == penguins["species"]).mean()
    assert run.json("evaluate forest penguins.csv")["accuracy"] == pytest.approx(accuracy)
    lines = run("explain forest penguins.csv --shap").stdout.splitlines()[2:]
    shown = {name: float(share) for share, name in map(str.split, lines)}
    shares = dict(zip(forest.feature_names, forest.shap_values(penguins[:1])[0, :, 0], strict=True))
    assert shown == pytest.approx({name: x for name, x in shares.items() if x}, rel=1e-3)


def test_a_forest_is_exported_to_onnx(run, forest):
    onnx = pytest.importorskip("onnx")
    run("export forest --to onnx -o forest.onnx")
    assert onnx.load("forest.onnx") == forest.to_onnx()


@pytest.mark.parametrize(
    "line",
    [
        "show forest",
        "show forest -o tree.html",
        "explain forest penguins.csv",
        "export forest --to sqlite",
        "export forest --to python",
        "evaluate forest penguins.csv --leaves",
        "predict forest penguins.csv --leaf",
    ],
)
def test_what_suits_one_tree_says_so(run, forest, line):
    assert "needs a single tree, but this model is a forest" in run.error(line)
