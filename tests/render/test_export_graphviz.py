import json
import shutil
import subprocess

import numpy as np
import pytest
import sklearn.tree
from described import HOSTILE, hostile_estimator, stump
from sklearn.datasets import load_diabetes, load_digits, load_iris, load_linnerud

from oxcart import export_graphviz
from oxcart.render.wording.text import printable

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def drawn_lines(dot):
    """The text that Graphviz itself draws in each node."""
    done = subprocess.run(["dot", "-Tjson"], input=dot, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    nodes = json.loads(done.stdout)["objects"]
    return [[step["text"] for step in node["_ldraw_"] if step["op"] == "T"] for node in nodes]


def many_classes(return_X_y):
    X, y = load_digits(return_X_y=return_X_y)
    return X, 3 * y + np.arange(len(y)) % 3, np.random.default_rng(0).random(len(y))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"filled": True, "rounded": True, "leaves_parallel": True, "rotate": True},
        {"proportion": True, "node_ids": True, "label": "root", "class_names": True},
        {"max_depth": 1, "filled": True, "leaves_parallel": True, "impurity": False},
        {"special_characters": True, "label": "none", "node_ids": True, "class_names": True},
    ],
)
@pytest.mark.parametrize(
    "kind, load",
    [
        (sklearn.tree.DecisionTreeClassifier, load_iris),
        (sklearn.tree.DecisionTreeClassifier, many_classes),
        (sklearn.tree.DecisionTreeRegressor, load_diabetes),
        (sklearn.tree.DecisionTreeRegressor, load_linnerud),
    ],
)
def test_the_layout_is_scikit_learns(kind, load, options):
    tree = kind(max_depth=3, random_state=0).fit(*load(return_X_y=True))
    ours, theirs = (
        export(tree, precision=3, **options)
        for export in (export_graphviz, sklearn.tree.export_graphviz)
    )
    assert ours == theirs


def test_whole_counts_print_whole():
    assert 1 / 49 * 49 != 1
    assert "value = [1, 48]" in export_graphviz(stump(range(49), [0] + [1] * 48))


@needs_graphviz
@pytest.mark.parametrize("special_characters", [False, True])
def test_graphviz_draws_hostile_names_as_they_are(special_characters):
    estimator, _, _ = hostile_estimator()
    options = {"special_characters": special_characters, "fontname": 'a" b\\'}
    dot = export_graphviz(estimator, class_names=estimator.classes_, **options)
    boxes = drawn_lines(dot)
    assert len(boxes) == estimator.model_.nodes.node_count
    for name in map(printable, HOSTILE):
        assert any(lines[0].startswith(name) for lines in boxes)
        assert any(lines[-1] == f"class = {name}" for lines in boxes)


@needs_graphviz
@pytest.mark.parametrize("special_characters", [False, True])
def test_graphviz_takes_thousands_of_levels(special_characters):
    levels = [f"level_{number:05}" for number in range(4_000)]
    tree = stump(levels, [0, 1] * 2_000)
    root = " ".join(drawn_lines(export_graphviz(tree, special_characters=special_characters))[0])
    assert root.count("level_") == 2_000


def test_a_file_is_written_whole_or_left_alone(tmp_path):
    tree, path = stump(["é", "ü"]), tmp_path / "tree.dot"
    assert export_graphviz(tree, path) is None
    with pytest.raises(IndexError, match="class_names has 1 names"):
        export_graphviz(tree, str(path), class_names=["one"])
    assert path.read_text(encoding="utf-8") == export_graphviz(tree)
