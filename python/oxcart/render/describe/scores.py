"""Scores as text."""

from collections.abc import Mapping

from oxcart.evaluation import Scores, Tally
from oxcart.evaluation.output import Output
from oxcart.predictor import TreePredictor
from oxcart.render.describe.columns import aligned
from oxcart.render.describe.wording import quantity

SCORE_NAMES = {
    "auc": "AUC",
    "accuracy": "accuracy",
    "class_weighted_accuracy": "class-weighted accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "brier": "Brier score",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "poisson_deviance": "mean Poisson deviance",
}
_SOURCES = {"train": "training", "oob": "out of bag", "cv": "cross-validated", "test": "test rows"}


def score_text(score: float | None, name: str = "accuracy", duration: bool = False) -> str:
    """One score. With ``duration``, an error is in microseconds and is written as a time."""
    if score is None:
        return "undefined"
    if name in ("rmse", "mae", "poisson_deviance"):
        return quantity(score, duration and name != "poisson_deviance")
    # A rare event's losses are small, and differ in the fourth decimal.
    decimals = 4 if name in ("log_loss", "brier") else 3
    return f"{score:z.{decimals}f}"


def scores_text(scores: Scores, duration: bool = False) -> str:
    """``R² 0.912 ± 0.004, RMSE 12.5``. A ``standard_error`` belongs to the first score."""
    parts = [
        f"{SCORE_NAMES[name]} {score_text(score, name, duration)}"
        for name, score in scores.items()
        if name in SCORE_NAMES
    ]
    if (error := scores.get("standard_error")) is not None:
        parts[0] += f" ± {score_text(error, next(iter(scores)), duration)}"
    return ", ".join(parts)


def score_cells(columns: Mapping[str, Scores], duration: bool = False) -> list[list[str]]:
    """A row of headings, then a row for each score that some column has."""
    rows = [["", *columns]]
    for name, title in SCORE_NAMES.items():
        if any(name in scores for scores in columns.values()):
            cells = (
                score_text(scores[name], name, duration) if name in scores else ""
                for scores in columns.values()
            )
            rows.append([title, *cells])
    return rows


def model_score_cells(model: TreePredictor, tally: Tally | None) -> list[list[str]]:
    """`score_cells` of what a model recorded and of new rows, with no tree beside the last."""
    output = tally.output if tally else Output(model, 0)
    columns: dict[str, Scores] = {}
    baseline: Scores = {}
    for source, heading in _SOURCES.items():
        recorded = [score for score in model.scores if score.source == source]
        if recorded and not (source == "test" and tally):
            heading += ", weighted" * output.weighted
            columns[heading] = {score.name: score.value for score in recorded}
            baseline = {s.name: s.baseline for s in recorded if s.baseline is not None}
    if tally is not None:
        columns["new rows" + ", weighted" * tally.weighted] = tally.scores()
        baseline = tally.baseline()
    if baseline:
        columns["no tree"] = baseline
    return score_cells(columns, output.target.is_duration)


def scores_table(columns: Mapping[str, Scores], duration: bool = False) -> str:
    """Several sets of scores side by side, each under its heading."""
    return "\n".join(aligned(score_cells(columns, duration)))
