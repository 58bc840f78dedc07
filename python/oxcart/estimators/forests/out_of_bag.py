"""``oob_score_``, and the predictions behind it in scikit-learn's shapes."""

import warnings
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from oxcart.data.tables.encoding import callers_level
from oxcart.fitting.forest import GrownForest
from oxcart.fitting.settings import Settings
from oxcart.schema.labels import as_durations

ATTRIBUTES = ("oob_score_", "oob_decision_function_", "oob_prediction_")


def attributes(grown: GrownForest, metric: Any, settings: Settings) -> dict[str, Any]:
    """The fitted attributes. ``metric`` is a function of y and predictions, or True."""
    model, truth = grown.model, grown.targets
    values = model._oob_predict_encoded(grown.table, grown.samples.in_bag(), settings.n_jobs)
    if isinstance(values, list):
        values = _stacked(values)
    scored = ~np.isnan(values.reshape(len(values), -1)[:, 0])
    if not scored.all():
        values[~scored] = 0
        warnings.warn(
            f"Some inputs do not have OOB scores: every tree drew {np.sum(~scored)} of the "
            f"{len(scored)} rows. Their predictions are 0, and oob_score_ leaves them out. "
            "Grow more trees, or weigh the rows more evenly.",
            stacklevel=callers_level(),
        )
    if settings.classifies:
        name, predicted, usual = "oob_decision_function_", values.argmax(axis=1), accuracy_score
    else:
        name, predicted, usual = "oob_prediction_", values, r2_score
    score = metric if callable(metric) else usual
    truth = truth.astype(np.float64).reshape(predicted.shape)
    return {
        "oob_score_": score(truth[scored], predicted[scored]) if scored.any() else np.nan,
        name: as_durations(values) if model._durations else values,
    }


def _stacked(outputs: list[Any]) -> Any:
    """Rows by two classes by outputs."""
    if any(output.shape[1] > 2 for output in outputs):
        raise ValueError(
            "The type of target cannot be used to compute OOB estimates: with several outputs, "
            "each may have at most two classes. Fit with oob_score=False."
        )
    return np.stack([np.pad(each, [(0, 0), (0, 2 - each.shape[1])]) for each in outputs], axis=-1)
