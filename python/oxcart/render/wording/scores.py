"""Scores as text."""

from collections.abc import Sequence
from itertools import zip_longest

from oxcart.evaluation.output import Output
from oxcart.evaluation.scorers import Scores
from oxcart.evaluation.tally import Tally
from oxcart.predictor import TreePredictor
from oxcart.render.wording.numbers import quantity
from oxcart.render.wording.text import aligned

# A heading, the scores on some rows, and the scores of no tree on those rows.
ScoreSet = tuple[str, Scores, Scores]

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
    "d2": "deviance explained",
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
    decimals = 4 if name in ("log_loss", "brier", "d2") else 3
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


def score_cells(sets: Sequence[ScoreSet], duration: bool = False) -> list[list[str]]:
    """A row of headings, then a row for each score that some set has.

    A baseline belongs to its own rows, so each set is followed by its "no tree". Neighbouring sets
    whose baselines read the same share one.
    """
    names = [name for name in SCORE_NAMES if any(name in scores for _, scores, _ in sets)]

    def column(heading: str, scores: Scores) -> list[str]:
        cells = (score_text(scores[it], it, duration) if it in scores else "" for it in names)
        return [heading, *cells]

    columns = [["", *(SCORE_NAMES[name] for name in names)]]
    baselines = [column("no tree", baseline) for *_, baseline in sets]
    for (heading, scores, _), baseline, following in zip_longest(sets, baselines, baselines[1:]):
        columns.append(column(heading, scores))
        if baseline != following and any(baseline[1:]):
            columns.append(baseline)
    return [list(row) for row in zip(*columns, strict=True)]


def model_score_cells(model: TreePredictor, tally: Tally | None) -> list[list[str]]:
    """`score_cells` of what a model recorded, and of new rows."""
    output = tally.output if tally else Output(model, 0)
    sets: list[ScoreSet] = []
    for source, heading in _SOURCES.items():
        recorded = [score for score in model.scores if score.source == source]
        if recorded and not (source == "test" and tally):
            values: Scores = {score.name: score.value for score in recorded}
            baseline: Scores = {s.name: s.baseline for s in recorded if s.baseline is not None}
            sets.append(
                (
                    heading + ", weighted" * (output.weighted and not output.is_rate),
                    values,
                    baseline,
                )
            )
    if tally is not None:
        sets.append(
            ("new rows" + ", weighted" * tally.reads_as_weighted, tally.scores(), tally.baseline())
        )
    return score_cells(sets, output.target.is_duration)


def scores_table(sets: Sequence[ScoreSet], duration: bool = False) -> str:
    """Several sets of scores side by side, each under its heading."""
    return "\n".join(aligned(score_cells(sets, duration)))
