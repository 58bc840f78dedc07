"""The result of ``oxcart fit``, whether it ran here or on a cluster."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from oxcart.cli.models import AnyModel, with_reading
from oxcart.cli.request import Plan
from oxcart.evaluation.files import Scored
from oxcart.fitting import Pruned
from oxcart.fitting.grouping import Grouping
from oxcart.model.forest import Importances
from oxcart.schema.types import Reading, Score

# From the best estimate of the score on new rows to the worst.
SOURCES = {"test": "test", "cv": "cross-validated", "oob": "out-of-bag", "train": "training"}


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
                    figures = baseline[name], error if name in ("accuracy", "r2") else None
                    rest = (figure and _rounded(name, figure) for figure in figures)
                    scores.append(Score(name, _rounded(name, value), source, tally.rows, *rest))
        return self.model.with_scores(scores)


def finished(model: AnyModel, reading: Reading, plan: Plan) -> AnyModel:
    """The model with its costs, and with the way that its file was read."""
    model = with_reading(model, reading)
    return model.with_costs(plan.costs) if plan.costs else model


def _rounded(name: str, figure: float) -> float:
    """The last digits of a sum depend on the order of the rows, and a model file must not."""
    # R² is a difference from 1, so near 0 none of its digits is significant.
    return float(f"{figure:z.6f}" if name == "r2" else f"{figure:.6g}")
