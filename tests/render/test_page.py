"""The HTML page, in headless Chromium."""

import re
import tracemalloc
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from described import HOSTILE, chain, hostile_estimator, loans, mixed_model, penguins, probes, stump
from scipy import sparse
from sklearn.metrics import roc_auc_score

import oxcart
from oxcart.render.wording.text import printable

# Sets each field as typing would, and gives the leaf that the form arrives at.
TRACE = """rows => rows.map(row => {
    for (const [feature, text] of row.entries()) {
        const field = document.getElementById(`field-${feature}`);
        if (field?.options) {
            field.selectedIndex = Math.max(0, [...field.options].findIndex(o => o.text === text));
        } else if (field) field.value = text;
    }
    document.getElementById("fields").dispatchEvent(new Event("input"));
    return Number(document.getElementById("result").dataset.leaf);
})"""


@pytest.fixture
def show(browser, tmp_path):
    """Opens HTML as a file. Any error, refused script or further request fails the test."""
    context, problems = browser.new_context(offline=True), []
    page, path = context.new_page(), tmp_path / "page.html"
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda sent: sent.url == path.as_uri() or problems.append(sent.url))

    def open_page(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert problems == []


def typed(value):
    if isinstance(value, timedelta):
        size = abs(value)
        return f"{'-' * (value < size)}{size.days} days {size - timedelta(size.days)}"
    return "" if value is None else str(value)


@pytest.mark.parametrize("seed, gaps", [(3, 0), (4, 0.2)])
def test_the_form_agrees_with_the_model_for_every_kind_of_column(show, seed, gaps):
    model, training = mixed_model(seed, gaps)
    assert (model.feature_importances > 0).all()
    assert len(set(model.nodes.calendar_part.values())) == 3
    rows = training[:10] + probes(seed, 50)
    leaves = show(model.to_html()).evaluate(TRACE, [list(map(typed, r.values())) for r in rows])
    assert leaves == [model.explain(row).leaf for row in rows]


@pytest.mark.parametrize("zone", ["America/St_Johns", "Etc/GMT-9"])
def test_the_form_reads_the_local_calendar(show, zone):
    seconds = np.random.default_rng(0).integers(-(10**9), 2 * 10**9, 400)
    times = pl.Series("x", seconds * 10**6).cast(pl.Datetime("us", zone))
    y = times.dt.hour() * 2.0 + times.dt.weekday() % 3 * 9 + times.dt.month() % 4 * 7
    model = oxcart.DecisionTreeRegressor().fit(times.to_frame(), y).model_
    page = show(model.to_html())
    typed_in_utc = [[str(time)] for time in times.dt.convert_time_zone("UTC")[:100]]
    assert page.evaluate(TRACE, typed_in_utc) == model.apply(times.to_frame())[:100].tolist()
    assert f"that of the time zone {zone}" in page.inner_text("body")


def test_the_form_reads_offsets_and_microseconds(show):
    instants = [datetime.fromisoformat(f"2024-03-01 00:00:00.00000{n}Z") for n in (4, 6)]
    page = show(stump(instants).model_.to_html())
    times = ["2024-02-29T18:30:00.000005-05:30", "2024-03-01 01:00:00.000006+01:00"]
    assert page.evaluate(TRACE, [[time] for time in times]) == [1, 2]
    for unreadable in ("2024-03-01 00:00", "2024-02-30 00:00Z", "2024-03-01 25:00Z"):
        page.get_by_label("x", exact=True).fill(unreadable)
        assert page.inner_text("#result").startswith("Type x like 2024-")


def test_a_reader_can_fold_trace_and_search(show):
    X, y = penguins()
    model = oxcart.DecisionTreeClassifier(max_depth=3).fit(X, y).model_
    page = show(model.to_html())
    rows = page.get_by_role("treeitem")
    assert rows.count() == model.nodes.node_count
    assert "Adelie\n44.2%" in page.inner_text("#details")
    page.click("#collapse")
    assert rows.count() == 1
    page.click("#node-0 .toggle")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    assert rows.count() == 5

    page.get_by_label("flipper_length_mm").fill("220,5")
    assert page.inner_text("#result") == "Type flipper_length_mm like -1234.5"
    page.get_by_label("flipper_length_mm").fill(" 220.5 ")
    page.keyboard.press("Enter")
    explanation = model.explain(dict.fromkeys(X.columns) | {"flipper_length_mm": 220.5})
    assert page.inner_text("#result").startswith(f"Leaf {explanation.leaf}: Gentoo")
    assert page.locator(".on-path").count() == len(explanation.steps) + 1

    for rule in model.rules():
        shown = page.locator(f"#rules tr:has(button:text-is('{rule.leaf}'))").inner_text()
        clauses = " and ".join(condition.clause for condition in rule.conditions)
        assert re.sub("[()]", "", clauses) in re.sub("[()]", "", shown).replace("\xa0", " ")
    page.fill("#search", "gentoo")
    assert page.locator("#rules tr").count() == str(model.rules()).count("species is Gentoo")
    top = X.columns[model.feature_importances.argmax()]
    assert page.inner_text("#importances").startswith(top)


def test_hostile_names_are_only_text(show):
    page = show(hostile_estimator()[0].model_.to_html())
    page.click("#expand")
    assert page.title().startswith("Decision tree for ")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    for part in ("#fields", "#importances", "#rules", "#details"):
        assert all(printable(name) in page.text_content(part) for name in HOSTILE)


def test_a_notebook_is_out_of_the_pages_reach(show):
    displays = hostile_estimator()[0].model_._repr_html_() + stump([0, 1]).model_._repr_html_()
    page = show(f"<meta charset=utf-8><h1>Notebook</h1>{displays}")
    assert page.locator("style, script, img").count() == 0
    frame = page.frames[2]
    frame.get_by_label("x", exact=True).fill("0.7")
    assert frame.inner_text("#result") == "Leaf 2: 1 (100% chance of 1)"
    assert frame.evaluate("window.origin") == "null"


def test_a_notebook_gets_only_the_top_of_a_huge_tree():
    assert len(chain()._repr_html_()) < 2_000


def test_ten_thousand_nodes_need_few_elements(show):
    rng = np.random.default_rng(0)
    X = rng.random((5_001, 3))
    model = oxcart.DecisionTreeRegressor().fit(X, X.sum(axis=1)).model_
    page = show(model.to_html())
    page.click("#expand")
    page.press("#tree", "End")
    assert page.locator("#node-10000").is_visible()
    assert page.locator("*").count() < 3_000
    assert page.evaluate(TRACE, X[:20].astype(str).tolist()) == model.apply(X[:20]).tolist()


def test_a_deep_chain_is_traced_to_its_end(show):
    model = chain(3_000)
    assert (
        show(model.to_html()).evaluate(TRACE, [["0"], ["3000"]])
        == model.apply([[0], [3_000]]).tolist()
    )


def test_many_levels_and_classes_are_counted_not_listed(show):
    levels = [f"level {number:03}" for number in range(200)]
    page = show(stump(levels, np.arange(200) % 20).model_.to_html())
    assert page.inner_text("#details").endswith("and 8 more")
    page = show(stump(levels, np.arange(200) % 2).model_.to_html())
    assert page.inner_text("#rules").count("+76 more}") == 2
    assert page.get_attribute("#node-1", "title").count("level") == 100


def test_a_lone_leaf_and_several_outputs(show):
    lone = oxcart.DecisionTreeRegressor().fit([[0], [1]], [[2.5, 1], [2.5, 1]])
    assert show(lone.model_.to_html()).inner_text("#result") == "2.5, 1"
    both = oxcart.DecisionTreeClassifier().fit([[0], [1]], [["a", "x"], ["b", "x"]])
    assert "output 1: x\n100%" in show(both.model_.to_html()).inner_text("#details")


def test_the_report_gives_the_figures_of_new_rows(show):
    (X, outcomes, _), (new, truth, _) = loans(0), loans(1)
    tree = oxcart.DecisionTreeClassifier(max_depth=2).fit(X, outcomes["status"])
    y = truth["status"].to_numpy().copy()
    y[tree.apply(new) == 2] = "bad"
    page = show(tree.to_html(new, y))
    auc = roc_auc_score(y, tree.predict_proba(new)[:, 1])
    assert f"AUC\t{auc:.3f}\t0.500" in page.inner_text("#scores")
    assert page.get_by_role("img").count() == 3
    assert page.locator("#diagram [data-node]").count() == 7
    assert "missing" not in page.inner_text("#diagram") + page.inner_text("#leaves")

    table = tree.leaf_table(new, y, label="bad")
    for row, leaf in zip(page.locator("#rules tr").all(), table.rows(named=True), strict=True):
        cells = row.inner_text().replace("\xa0", " ").split("\t")
        assert cells[:3] == [str(leaf["leaf"]), leaf["rule"], leaf["prediction"]]
        shown = [float(re.sub("[,%]", "", cells[at])) for at in (3, 5, 9, 11)]
        figures = leaf["rows"], 100 * leaf["rate"], leaf["test_rows"], 100 * leaf["test_rate"]
        assert shown == pytest.approx(figures, abs=0.051)
        assert (row.get_attribute("class") == "shifted") == (leaf["leaf"] == 2)
    assert show(tree.to_html()).get_by_role("img").count() == 1


def test_the_filter_reads_each_columns_merged_condition(show):
    page = show(stump([0, 10, 20, 30], [0, 1, 2, 3]).to_html())
    rules = [rule.replace("\xa0", " ") for rule in page.locator("td.rule").all_inner_texts()]
    for text in ("x > 5", "5 < x", "<= 15", "25"):
        page.fill("#search", text)
        assert page.locator("#rules tr").count() == sum(text in rule for rule in rules)


def one_hot(depth):
    X, y = sparse.eye(2 * depth, format="csc"), np.arange(2 * depth) % 2
    model = oxcart.DecisionTreeClassifier().fit(X, y).model_
    assert model.depth == depth
    return model


def test_a_deep_one_hot_tree_costs_in_proportion_to_its_depth(show):
    peaks = []
    for model in (one_hot(150), one_hot(600)):
        tracemalloc.start()
        html = model.to_html()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 5 * peaks[0]
    assert show(html).locator("#rules *").count() < 5_000
