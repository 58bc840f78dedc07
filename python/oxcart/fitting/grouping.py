"""Which rows are not separate evidence, and so must be held out together.

A tree that has learnt a row is right about its copies, and about the rows just before and after it
in time. Scoring it on those would reward memorising, and promise what new rows do not give.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart import _core
from oxcart.data.tables.calendar import DATE_KINDS
from oxcart.data.tables.encoding import encode_for_fit
from oxcart.data.tables.keys import Keys, Rows, has_equal, outcome_keys, sums_by_group, with_weight
from oxcart.data.tables.targets import values_of
from oxcart.data.tables.weights import Weights
from oxcart.fitting.settings import Settings
from oxcart.schema.types import Column

if TYPE_CHECKING:
    from oxcart._core import _Targets

# Equal rows are copies if independent columns would have given fewer than this many of them.
_BY_CHANCE = 0.1
# At most this share of the copies may be rows that are equal by chance.
_FALSE_COPIES = 0.2
# Where two targets are equal as seldom as this, equal ones mark a copy among separate cases.
_RARELY_EQUAL = 0.01
# More equal rows than this are usually a common kind of row, which new rows will have too.
_MOST_COPIES = 30
# A row that was oversampled may have more copies, up to this share of the table.
_MOST_OVERSAMPLED = 0.05


class Stretches(NamedTuple):
    """One column of times, cut into stretches with about as many rows each.

    ``codes`` is -1 for a row that is in none. ``dependence`` says how alike the targets of rows
    that are close in time are.
    """

    feature: int
    codes: NDArray[np.int8]
    dependence: float


class RowFacts(NamedTuple):
    """What some of a table's columns say about its rows. The facts of shards can be `joined`.

    ``surprisals`` is None if no two rows are equal in these columns, and so none are in all.
    """

    keys: Keys
    surprisals: NDArray[np.float64] | None
    stretches: Stretches | None

    def joined(self, other: RowFacts) -> RowFacts:
        """The facts of both sets of columns."""
        mine, theirs = self.surprisals, other.surprisals
        surprisals = None if mine is None or theirs is None else mine + theirs
        return RowFacts(
            self.keys + other.keys, surprisals, _chosen([self.stretches, other.stretches])
        )


class Grouping(NamedTuple):
    """The rows that are held out together.

    ``codes`` numbers each row's group, or is None if every row is on its own. The numbers follow
    from the rows' values. ``n_copies`` counts the rows that repeat another, and ``time_feature``
    is the column whose stretches are groups. ``stated`` says that the groups are the user's.
    ``repetition`` is how often the average row occurs, with its copies.
    """

    codes: Rows | None = None
    n_copies: int = 0
    time_feature: int | None = None
    stated: bool = False
    repetition: float = 1.0


def row_facts(
    ranking: _core.Ranking,
    columns: Mapping[int, Column],
    targets: _Targets,
    weights: Weights | None,
    n_jobs: int | None,
    with_stretches: bool = True,
) -> RowFacts:
    """The facts of a ranked table, whose ``columns`` are listed by their numbers in the model."""
    keys = ranking.row_keys(list(columns), n_jobs)
    width = sum(column.part is None for column in columns.values())
    surprisals = (
        ranking.surprisals(width, n_jobs) if has_equal(with_weight(keys, weights)) else None
    )
    stretches = _stretches(ranking, columns, targets, n_jobs) if with_stretches else []
    return RowFacts(keys, surprisals, _chosen(stretches))


def find_groups(
    facts: RowFacts,
    targets: _Targets,
    weights: Weights | None,
    settings: Settings,
    stated: Any = None,
) -> Grouping:
    """The user's ``stated`` groups if there are any, and else copies and stretches of time.

    The repeats that a table of counts stands for are separate evidence, and not copies.
    """
    n_rows, n_copies, repetition, time_feature = len(facts.keys), 0, 1.0, None
    has_copies = facts.surprisals is not None and settings.weight_kind != "counts"
    if stated is None and not has_copies and facts.stretches is None:
        return Grouping()
    rows = with_weight(np.arange(n_rows), weights)
    outcomes = outcome_keys(targets, weights, settings.n_jobs, with_weights=False)
    if stated is not None:
        labels = np.unique(label_codes(stated, "groups", n_rows), return_inverse=True)[1][rows]
    else:
        labels = np.arange(len(rows))
        if has_copies:
            labels = _copies(facts, rows, outcomes[rows])
            sizes = np.bincount(labels)
            n_copies = len(rows) - int(np.count_nonzero(sizes))
            repetition = float(sizes @ sizes) / len(rows)
        if facts.stretches is not None:
            # Copies have the same time, so a stretch holds them whole.
            time_feature, stretch = facts.stretches.feature, facts.stretches.codes[rows]
            labels = np.where(stretch < 0, labels, len(rows) + stretch.astype(np.intp))
        elif not n_copies:
            return Grouping()
    codes = np.zeros(n_rows, np.uint32)
    if weights is not None:
        outcomes = outcome_keys(targets, weights, settings.n_jobs)
    codes[rows] = _numbered_by_content(labels, facts.keys[rows], outcomes[rows])
    return Grouping(codes, n_copies, time_feature, stated is not None, repetition)


def label_codes(labels: Any, name: str, n_rows: int) -> NDArray[Any]:
    """Numbers that sort as the labels of groups or times do."""
    labels = np.asarray(labels)
    if labels.shape != (n_rows,):
        raise ValueError(f"{name} has shape {labels.shape}, expected {(n_rows,)}.")
    if labels.dtype.kind in "fMmiu":
        codes = labels
    else:
        codes = np.asarray(encode_for_fit(labels[:, np.newaxis], [0])[0]).ravel()
    if np.isnan(codes).any():
        raise ValueError(f"{name} has no value in row {np.isnan(codes).argmax()}.")
    return np.asarray(codes)


def _copies(facts: RowFacts, rows: NDArray[np.intp], outcomes: Keys) -> NDArray[Any]:
    """For each of the ``rows``, the position of one row of its group.

    ``outcomes`` has a key for the target of each.
    """
    assert facts.surprisals is not None
    order, starts, sizes = _runs(facts.keys[rows])
    in_order = outcomes[order]
    agree = np.minimum.reduceat(in_order, starts) == np.maximum.reduceat(in_order, starts)
    is_few = sizes <= _MOST_COPIES
    if np.mean(sizes == 1) > 0.5:
        # In a table whose rows mostly differ, many equal rows with one target were oversampled.
        is_few |= agree & (sizes <= _MOST_OVERSAMPLED * len(rows))
    by_chance = len(rows) * np.exp2(-facts.surprisals[rows[order[starts]]])
    suspect = _beyond_chance(np.where(is_few, by_chance, np.inf), sizes) & (sizes > 1)
    labels, members = np.arange(len(rows)), order[suspect.repeat(sizes)]
    if not len(members):
        return labels

    # Columns that follow from each other, such as a town's coordinates, make unlikely rows repeat
    # too. Those are separate cases, which shows in their targets: copies agree, and they do not.
    frequencies = np.sort(_runs(outcomes)[2]) / len(rows)
    keys = facts.keys[rows[members]]
    if not _mostly_agree(agree[suspect], sizes[suspect], frequencies):
        if frequencies @ frequencies > _RARELY_EQUAL:
            return labels
        keys = keys + outcomes[members]
    order, starts, sizes = _runs(keys)
    labels[members[order]] = members[order[starts]].repeat(sizes)
    return labels


def _runs(keys: Keys) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """The order that sorts the keys, and the start and length of each run of equal ones in it."""
    order = np.argsort(keys)
    rising = keys[order]
    starts = np.flatnonzero(np.append(True, rising[1:] != rising[:-1]))
    return order, starts, np.diff(starts, append=len(keys))


def _mostly_agree(
    agree: NDArray[np.bool_], sizes: NDArray[np.intp], frequencies: NDArray[np.float64]
) -> bool:
    """Whether equal rows tend to share their target, with a Cohen's kappa above a half.

    ``frequencies`` has the share of each distinct target.
    """
    lengths, groups = np.unique(sizes, return_counts=True)
    shares, targets = np.unique(frequencies, return_counts=True)
    by_chance = (lengths * groups) @ (shares ** lengths[:, np.newaxis] @ targets)
    return bool(2 * sizes[agree].sum() > sizes.sum() + by_chance)


def _beyond_chance(by_chance: NDArray[np.float64], sizes: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Which kinds of row are too unlikely to repeat, given how many of each chance would make.

    Among many unlikely rows, a few still match by chance. So the bar is lowered until those would
    be few among the matches, as Benjamini and Hochberg (1995) do for false discoveries.
    """
    is_unlikely = by_chance < _BY_CHANCE
    bars, kind = np.unique(by_chance[is_unlikely], return_inverse=True)
    rows = np.bincount(kind, sizes[is_unlikely], len(bars))
    expected, found = (bars * rows / 2).cumsum(), (rows - np.bincount(kind)).cumsum()
    # Nearly one match is discounted, since a single match is often chance.
    passing = bars[expected <= _FALSE_COPIES * (found - 0.9)]
    return by_chance <= float(passing.max(initial=-1.0))


def _stretches(
    ranking: _core.Ranking, columns: Mapping[int, Column], targets: _Targets, n_jobs: int | None
) -> list[Stretches | None]:
    """Those of each column of times."""
    features = {at: own for at, own in enumerate(columns) if columns[own].kind in DATE_KINDS}
    if not features:
        return []
    y = np.ascontiguousarray(values_of(targets)[:, 0], np.float64)
    classes = targets[1][0] if isinstance(targets, tuple) else None
    stretches = ranking.stretches(list(features), y, classes, n_jobs)
    found = zip(features.values(), stretches, strict=True)
    return [own and Stretches(feature, *own) for feature, own in found]


def _chosen(candidates: Sequence[Stretches | None]) -> Stretches | None:
    """Of several columns of times, the one that a tree could memorise most."""
    return max(filter(None, candidates), key=lambda it: (it.dependence, -it.feature), default=None)


def _numbered_by_content(labels: NDArray[np.intp], keys: Keys, outcomes: Keys) -> NDArray[np.intp]:
    """The labels renumbered from 0, by their rows' ``keys`` and, where those tie, ``outcomes``."""
    used = np.flatnonzero(np.bincount(labels))
    of_columns, of_all = (sums_by_group(labels, each)[used] for each in (keys, keys + outcomes))
    # One sort of the first's high bits and the second's low ones is quicker than two.
    order = np.argsort(of_columns >> 24 << 24 | of_all & 2**24 - 1)
    numbers = np.zeros(used[-1] + 1, np.intp)
    numbers[used[order]] = np.arange(len(used))
    return numbers[labels]
