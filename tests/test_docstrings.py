"""Every public call describes its parameters, and its examples run."""

import doctest
import inspect
import re
import subprocess
import sys

import matplotlib
import pytest
from matplotlib import pyplot

import oxcart
import oxcart.dask
from oxcart.docstrings import described

MAIN_METHODS = ["predict", "predict_one", "rules", "explain", "leaf_table", "prune", "with_costs"]


def is_ours(thing):
    is_code = inspect.isfunction(thing) or inspect.isclass(thing)
    return is_code and thing.__module__.startswith("oxcart.")


def methods(kind):
    members = inspect.getmembers_static(kind, is_ours) if inspect.isclass(kind) else []
    return {name: method for name, method in members if not name.startswith("_")}


TOP = {name: getattr(oxcart, name) for name in oxcart.__all__ if is_ours(getattr(oxcart, name))}
TOP |= {f"dask.{name}": getattr(oxcart.dask, name) for name in oxcart.dask.__all__}
PUBLIC = TOP | {f"{top}.{name}": it for top in TOP for name, it in methods(TOP[top]).items()}
# Users get these from a fit or a file, and never call their constructors.
del PUBLIC["Model"], PUBLIC["Forest"]


def described_parameters(thing):
    """The names in the Parameters section that have an indented text under them."""
    section = inspect.cleandoc(thing.__doc__).partition("\nParameters\n----------\n")[2]
    heads = re.findall(r"(?m)^(\w[\w, ]*?)(?: : .*)?\n    \S", section.partition("\n\n")[0])
    return sorted(name for head in heads for name in head.split(", "))


def parameters(thing):
    return sorted(set(inspect.signature(thing).parameters) - {"self"})


def test_every_parameter_is_described_once_and_nothing_else_is():
    assert {"Forest.predict", "RandomForestRegressor.fit", "plot_tree", "dask.fit"} < set(PUBLIC)
    assert [name for name, it in PUBLIC.items() if not it.__doc__] == []
    wrong = [name for name, it in PUBLIC.items() if described_parameters(it) != parameters(it)]
    assert wrong == []


@pytest.mark.parametrize("entries", ["", "depth : how deep.", "depth", "height\n    How high."])
def test_a_parameter_without_a_text_is_noticed(entries):
    def grow(depth):
        pass

    grow.__doc__ = f"Grow.\n\nParameters\n----------\n{entries}\n"
    assert described_parameters(grow) != parameters(grow)


def test_shared_texts_fill_in_around_a_docstrings_own():
    def grow(X, y, depth):
        """Grow.

        Parameters
        ----------
        depth
            How deep,
            at most.

        Returns
        -------
        int
            The leaves.
        """

    assert described(grow, {"y": "Targets.", "X": "Rows.", "depth": "No.", "z": "No."}).__doc__ == (
        "Grow.\n\nParameters\n----------\nX\n    Rows.\ny\n    Targets.\n"
        "depth\n    How deep,\n    at most.\n\nReturns\n-------\nint\n    The leaves."
    )


def test_an_estimator_takes_the_models_docstring_without_its_example():
    doc = oxcart.DecisionTreeClassifier.prune.__doc__
    assert doc.splitlines()[0] == oxcart.Model.prune.__doc__.splitlines()[0]
    assert "a copy of the estimator" in doc
    assert ">>>" not in doc


def test_the_main_calls_have_examples():
    main = [it for it in TOP.values() if inspect.isclass(it)]
    main += [oxcart.load, oxcart.read_table, oxcart.draw_tree, oxcart.Model.to_sql]
    main += [getattr(oxcart.Model, name) for name in MAIN_METHODS]
    assert [it for it in main if ">>>" not in it.__doc__] == []


@pytest.mark.parametrize("name", [name for name, it in TOP.items() if ">>>" in it.__doc__])
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    # The examples of a class's methods go on from its own.
    text = "\n\n".join(it.__doc__ for it in (TOP[name], *methods(TOP[name]).values()))
    examples = doctest.DocTestParser().get_doctest(text, {name: TOP[name]}, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    pyplot.close("all")
    assert outcome.attempted
    assert not outcome.failed


def test_a_model_needs_no_docstrings():
    script = "import oxcart; assert oxcart.Model.predict.__doc__ is None"
    subprocess.run([sys.executable, "-B", "-OO", "-c", script], check=True, timeout=120)
