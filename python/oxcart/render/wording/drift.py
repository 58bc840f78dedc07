"""How new rows differ from the training rows, in words and as a table."""

from textwrap import TextWrapper

import numpy as np

from oxcart.evaluation.drift import Change, Drift, Shares
from oxcart.predictor import TreePredictor
from oxcart.render.wording.leaves import rule_texts
from oxcart.render.wording.numbers import percent
from oxcart.render.wording.text import aligned, printable, shortened
from oxcart.render.wording.values import level_text
from oxcart.text import counted

# The usual bands of the index, in credit scoring.
_MODERATE, _LARGE = 0.1, 0.25
_MOST_LEAVES, _RULE_WIDTH = 12, 64


def drift_notes(drift: Drift) -> list[str]:
    """A sentence on the population stability index, and one on each column that has changed."""
    shares = drift.shares()
    index = [_index_note(shares)] if shares and len(shares.leaves) > 1 else []
    return index + list(map(_change_note, drift.changes()))


def _index_note(shares: Shares) -> str:
    psi = shares.psi
    if psi <= shares.by_chance():
        verdict = "no more than chance gives with so many rows"
    elif psi < _MODERATE:
        verdict = f"a small shift (under {_MODERATE})"
    elif psi < _LARGE:
        verdict = f"a moderate shift ({_MODERATE} to {_LARGE})"
    else:
        verdict = f"a large shift (over {_LARGE})"
    return f"The leaves' population stability index is {psi:.3f}, which is {verdict}."


def _change_note(change: Change) -> str:
    name, rows = printable(change.column), f"{counted(change.rows, 'row')} ({percent(change.now)})"
    if change.kind == "missing":
        return f"{name} is missing in {rows}, against {percent(change.then)} in training."
    levels = " and ".join(shortened(level_text(level), 40) for level in change.levels)
    return f"{name} has unseen levels in {rows}, such as {levels}. They go with missing values."


def shares_text(model: TreePredictor, shares: Shares) -> str:
    """Each leaf's share then and now, from the one that adds most to the index."""
    rules, order = rule_texts(model), np.argsort(-shares.terms, kind="stable")
    table = [["", "leaf", "training", "now", "adds to index"]]
    for at in order[:_MOST_LEAVES].tolist():
        leaf, parts = int(shares.leaves[at]), (shares.then[at], shares.now[at])
        first, *rest = _lines(rules[leaf])
        table.append([first, str(leaf), *map(percent, parts), f"{shares.terms[at]:.3f}"])
        table += [[line, "", "", "", ""] for line in rest]
    more = [f"--leaves lists all {len(order):,} leaves."] * (len(order) > _MOST_LEAVES)
    return "\n".join(aligned(table) + more)


def _lines(rule: str) -> list[str]:
    """The rule, broken between its conditions, and within one only if that is too long."""
    first, *others = rule.split(" and ")
    lines = [first]
    for part in others:
        fits = len(lines[-1]) + len(part) + 5 <= _RULE_WIDTH
        lines[-1:] = [f"{lines[-1]} and {part}"] if fits else [lines[-1], f"  and {part}"]
    wrap = TextWrapper(_RULE_WIDTH, subsequent_indent=" " * 6, max_lines=2, placeholder=" …").wrap
    return [piece for line in lines for piece in wrap(line)]
