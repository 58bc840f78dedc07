import itertools
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from described import HOSTILE, chain, hostile_estimator, penguins, stump
from hypothesis import given
from hypothesis import strategies as st

import oxcart
from oxcart.render.diagram.placement import place_nodes
from oxcart.render.plots.picture import save_tree
from oxcart.render.sklearn.view import view_of
from oxcart.render.wording.text import printable, wrapped

pytestmark = pytest.mark.usefixtures("plt")


def wordy_tree():
    rng = np.random.default_rng(0)
    long = "the_number_of_days_between_the_first_order_and_the_most_recent_one_" * 2
    towns = [f"a town that is called {code}" for code in rng.integers(300, size=2_000)]
    frame = pl.DataFrame({f"{long}A": rng.random(2_000), "town": towns})
    labels = (rng.random(2_000) < frame[:, 0].to_numpy()) * rng.integers(1, 40, size=2_000)
    return oxcart.DecisionTreeClassifier(max_depth=3).fit(frame, labels)


@pytest.mark.parametrize("size, resized", [(None, None), ((6, 4), None), (None, (20, 3))])
def test_boxes_neither_overlap_nor_leave_the_figure(plt, size, resized):
    if size:
        plt.figure(figsize=size)
    annotations = oxcart.plot_tree(wordy_tree(), filled=True)
    figure = plt.gcf()
    if resized:
        figure.set_size_inches(resized)
    figure.canvas.draw()
    boxes = [a.get_bbox_patch().get_window_extent() for a in annotations if a.get_bbox_patch()]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert max(len(line) for a in annotations for line in a.get_text().splitlines()) <= 44
    assert size or resized or annotations[0].get_fontsize() >= 8


def test_a_font_size_that_is_set_afterwards_is_kept(plt):
    root, *_ = oxcart.plot_tree(stump([0, 1]))
    root.set_fontsize(7.5)
    root.figure.set_size_inches(3, 2)
    root.figure.canvas.draw()
    assert root.get_fontsize() == 7.5


def test_text_stands_out_from_its_box():
    boxes = oxcart.plot_tree(stump([0, 1]), filled=True, fill_colors=["navy", "yellow"])
    assert [box.get_color() for box in boxes[1::2]] == ["white", "black"]


@pytest.mark.parametrize(
    "text, lines",
    [
        ("Distance_To_Fire_Points <= 3", ["Distance_To_", "Fire_Points", "<= 3"]),
        ("x in {ab_c, d, e, +12 more}", ["x in {ab_c,", "d, e,", "+12 more}"]),
        ("x" * 25, ["x" * 12, "x" * 12, "x"]),
    ],
)
def test_lines_break_between_words(text, lines):
    assert wrapped(text, 12) == lines


@given(st.text("ab _:", max_size=40), st.integers(1, 12))
def test_wrapping_loses_only_spaces(text, width):
    lines = wrapped(text, width)
    assert max(map(len, lines)) <= width
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")


@given(st.data(), st.booleans())
def test_the_layout_keeps_each_level_in_order_and_apart(data, interlock):
    children, depths, extents, pending = {}, {0: 0}, {}, [0]
    while pending:
        node = pending.pop()
        extents[node] = data.draw(st.tuples(st.integers(1, 9), st.integers(1, 9)))
        if len(depths) < 60 and data.draw(st.integers(0, 2)):
            children[node] = len(depths), len(depths) + 1
            depths |= dict.fromkeys(children[node], depths[node] + 1)
            pending += reversed(children[node])
    positions, breadth = place_nodes(children, extents, interlock=interlock)
    right_edges = {}
    for node, (before, after) in extents.items():
        level = depths[node] if interlock or node in children else "leaves"
        assert positions[node] - before >= right_edges.get(level, 0) - 1e-9
        right_edges[level] = positions[node] + after
    assert max(right_edges.values()) == pytest.approx(breadth)


def test_a_deep_chain_is_laid_out_and_pictured(tmp_path):
    view = view_of(chain())
    extents = {visit.node: (1.0, 1.0) for visit in view.walk()}
    assert place_nodes(view.children(None), extents, interlock=True)[1] == 20_003
    assert save_tree(chain(), tmp_path / "chain.svg") == 30


def test_hostile_names_stay_text_in_a_picture(tmp_path):
    save_tree(hostile_estimator()[0].model_, tmp_path / "tree.svg")
    root = ElementTree.parse(tmp_path / "tree.svg").getroot()
    shown = "".join(text.text for text in root.findall(".//{*}text")).replace(" ", "")
    assert all(printable(name).replace(" ", "") in shown for name in HOSTILE)
    assert not root.findall(".//{*}script")


def test_a_picture_grows_with_its_tree(plt, tmp_path):
    model = oxcart.DecisionTreeClassifier(max_depth=3).fit(*penguins()).model_
    assert save_tree(model, tmp_path / "small.png", max_depth=0) == 0
    assert save_tree(model, tmp_path / "whole.PNG", max_depth=9) == 3
    small, whole = (plt.imread(tmp_path / name).shape for name in ("small.png", "whole.PNG"))
    assert whole[0] > 1.5 * small[0] and whole[1] > 1.5 * small[1]
    assert not plt.get_fignums()
    with pytest.raises(ValueError, match=r"\.png, \.svg"):
        save_tree(model, tmp_path / "tree.txt")
