"""The result of fitting a file, here or on a cluster, and what it shows of the table."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oxcart.evaluation.files import Scored
from oxcart.evaluation.tally import Tally
from oxcart.fitting.choice import Pruned
from oxcart.fitting.grouping import Grouping
from oxcart.model.facts import describe_model
from oxcart.model.forest import Importances
from oxcart.model.loading import AnyModel
from oxcart.model.tree import Model
from oxcart.schema.types import Score
from oxcart.workflow.request import Plan

# From the best estimate of the score on new rows to the worst.
SOURCES = {"test": "test", "cv": "cross-validated", "oob": "out-of-bag", "train": "training"}
# A score is too good to be true where it removes this share of the errors of no tree.
_NEARLY_ALL = 0.99
# The columns behind such a score are the fewest that have this share of the gain.
_BEHIND = 0.9
_MOST_SUSPECTS = 5


class Fitted(NamedTuple):
    """A model, and all that the report says about how it came to be."""

    model: AnyModel
    rows: int
    """Those that have a target, test rows among them."""
    rows_without_target: int
    left_out: dict[str, str]
    plan: Plan
    pruned: Pruned | None
    scored: dict[str, Scored]
    """By the `Score.source` of the rows: "train", "cv", "oob" or "test"."""
    grouping: Grouping
    weight_kind: str | None
    row_numbers: NDArray[Any] | range | None
    """Each training row's number in the file, from 1, if that is known."""
    min_samples_split: int | None = None
    """A forest's."""
    oob_importances: Importances | None = None
    n_repeats: int | None = None
    """If the rows were repeated by their counts before the fit, how many they became."""

    @property
    def best_source(self) -> str:
        """The rows that give the best estimate of the score on new ones."""
        return next(source for source in SOURCES if source in self.scored)

    def with_recorded_scores(self) -> AnyModel:
        """The model as it is saved."""
        scores = []
        for source, scored in self.scored.items():
            tally, values = scored.tally, scored.scores()
            baseline, error = tally.baseline(), values.pop("standard_error", None)
            for name, value in values.items():
                if value is not None:
                    figures = baseline[name], error if name == next(iter(values)) else None
                    rest = (figure and _rounded(name, figure) for figure in figures)
                    scores.append(Score(name, _rounded(name, value), source, tally.rows, *rest))
        return self.model.with_scores(scores)

    def extreme_rows(self) -> list[dict[str, Any]]:
        """The winsorized rows, from the most extreme. ``counted_as`` went into the mean."""
        pruned = self.pruned
        if not pruned or not (extremes := pruned.validation.extremes):
            return []
        numbers, targets = self.row_numbers, extremes.targets[:, 0]
        counted_as = np.where(pruned.capped, extremes.used[:, 0], targets)
        # The repeats of one row of counts are listed once.
        found = dict(zip(extremes.rows.tolist(), np.c_[targets, counted_as].tolist(), strict=True))
        return [
            {"row": None if numbers is None else int(numbers[row]), "target": y, "counted_as": used}
            for row, (y, used) in found.items()
        ]

    def suspect_columns(self) -> list[str]:
        """The columns behind a nearly perfect held-out score, which may give the target away."""
        if self.best_source == "train" or not _is_nearly_perfect(
            self.scored[self.best_source].tally
        ):
            return []
        shares = self.model.feature_importances
        order = np.argsort(-shares, kind="stable")
        count = min(int(np.searchsorted(shares[order].cumsum(), _BEHIND)) + 1, _MOST_SUSPECTS)
        return [self.model.feature_names[at] for at in order[:count] if shares[at] > 0]

    def summary(self) -> dict[str, object]:
        """What ``oxcart fit --json`` prints."""
        pruned, settings, scored = self.pruned, self.plan.settings, self.scored
        model = self.model
        given = model.nodes.given.nonzero()[0].tolist() if isinstance(model, Model) else []
        chosen, time = pruned or settings, self.grouping.time_feature
        scores = {
            source: scored[source].scores() if source in scored else None for source in SOURCES
        }
        return {
            "rows": scored["train"].tally.rows,
            "rows_without_target": self.rows_without_target,
            "test_rows": scored["test"].tally.rows if "test" in scored else None,
            "columns_left_out": self.left_out,
            **describe_model(self.model),
            "oob_importances": self._importance_summary(),
            "ccp_alpha": chosen.ccp_alpha,
            "min_samples_leaf": chosen.min_samples_leaf,
            "min_samples_split": self.min_samples_split,
            "folds": pruned.n_folds if pruned and pruned.n_folds else None,
            "scoring": pruned.scoring if pruned else None,
            **{title.replace("-", "_"): scores[source] for source, title in SOURCES.items()},
            "baseline": scored[self.best_source].tally.baseline(),
            "baselines": {
                SOURCES[own].replace("-", "_"): scored[own].tally.baseline() for own in scored
            },
            "copies": self.grouping.n_copies,
            "time_column": None if time is None else self.model.feature_names[time],
            "weight_kind": self.weight_kind,
            "extreme_rows": self.extreme_rows(),
            "suspect_columns": self.suspect_columns(),
            "given_splits": given,
            "support": [{"node": at, "support": share} for at, share in model.schema.support],
        }

    def _importance_summary(self) -> dict[str, object] | None:
        if self.oob_importances is None:
            return None
        # JSON has no NaN, which is the standard error of a single tree.
        means, errors = (
            [figure if math.isfinite(figure) else None for figure in figures.tolist()]
            for figures in self.oob_importances
        )
        return {
            name: {"mean": mean, "standard_error": error}
            for name, mean, error in zip(self.model.feature_names, means, errors, strict=True)
        }


def _is_nearly_perfect(tally: Tally) -> bool:
    scores, baseline = tally.scores(), tally.baseline()
    if not tally.output.labels:
        return (scores.get("r2", scores.get("d2")) or 0) >= _NEARLY_ALL
    # Accuracy alone would be nearly perfect for any rare event, even with no tree.
    wrong = [1 - (each["accuracy"] or 0) for each in (scores, baseline)]
    is_accurate = wrong[1] > 0 and wrong[0] <= (1 - _NEARLY_ALL) * wrong[1]
    return is_accurate or (scores["auc"] or 0) >= 0.999


def _rounded(name: str, figure: float) -> float:
    """The last digits of a sum depend on the order of the rows, and a model file must not."""
    # R² and D² are differences from 1, so near 0 none of their digits is significant.
    return float(f"{figure:z.6f}" if name in ("r2", "d2") else f"{figure:.6g}")
