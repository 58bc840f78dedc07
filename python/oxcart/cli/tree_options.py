"""The hyperparameters, under the estimators' names. `oxcart.fitting` checks their values."""

from collections.abc import Callable
from typing import Any

import click

from oxcart.cli.values import literal
from oxcart.fitting.validation import CLASS_CRITERIA, NUMBER_CRITERIA

_CRITERIA = f"{', '.join(CLASS_CRITERIA)}; {', '.join(NUMBER_CRITERIA)}. The first is the default."

_SCALARS = (
    ("--criterion", "NAME", _CRITERIA),
    ("--splitter", "best|random", "Try every cut, or draw one."),
    ("--max-depth", "N", "The most splits on a path."),
    ("--min-samples-split", "N|SHARE|auto", "The fewest rows to split; a forest chooses it."),
    (
        "--min-samples-leaf",
        "N|SHARE|auto",
        "The fewest rows in a leaf; cross-validated by default.",
    ),
    ("--min-weight-fraction-leaf", "SHARE", "The least weight in a leaf."),
    ("--max-features", "N|SHARE|sqrt|log2", "The columns that each node draws."),
    ("--max-leaf-nodes", "N", "Grow best first, to this many leaves."),
    ("--min-impurity-decrease", "X", "The least gain that a split must bring."),
    ("--ccp-alpha", "ALPHA", "The same as --prune ALPHA."),
    ("--category-penalty", "X", "What a split pays for a category's levels; 0 is plain CART."),
    ("--split-penalty", "X|auto", "What pruning charges a split for chance; auto with folds."),
    (
        "--shrinkage",
        "X|auto",
        "Draw small leaves toward their parents; cross-validated by default.",
    ),
    ("--search", "greedy|lookahead", "How to choose splits; --leaves looks ahead."),
    ("--effort", "X", "How hard to look ahead; 1."),
    ("--objective", "impurity|error", "What looking ahead minimises."),
    ("--random-state", "N", "Seeds folds and draws; 0."),
)
_PAIRS = (
    ("--class-weight", "balanced|CLASS=W,...", "Each class's weight."),
    ("--monotonic-cst", "COLUMN=1|-1,...", "Make the prediction rise or fall."),
)


def tree_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options. Each is None or empty unless it is given."""
    for name, metavar, text in reversed(_PAIRS):
        click.option(name, metavar=metavar, multiple=True, help=text)(command)
    for name, metavar, text in reversed(_SCALARS):
        click.option(name, type=literal, metavar=metavar, help=text)(command)
    return command
