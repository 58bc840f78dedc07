"""What ``oxcart fit`` found in the table that a reader of its scores should know."""

from typing import Any

import numpy as np

from oxcart.cli import terminal
from oxcart.cli.fitted import Fitted
from oxcart.evaluation import Tally
from oxcart.render.wording.numbers import estimate_text, quantity
from oxcart.render.wording.text import printable
from oxcart.text import counted, listed

# A score is too good to be true where it removes this share of the errors of no tree.
_NEARLY_ALL = 0.99
# The columns behind such a score are the fewest that have this share of the gain.
_BEHIND = 0.9
_MOST_NAMED = 5


def evidence_lines(fitted: Fitted) -> list[str]:
    """How the rows were counted as evidence, where that was not one by one."""
    grouping, lines = fitted.grouping, []
    inferred = fitted.weight_kind if fitted.plan.settings.weight_kind == "auto" else None
    if inferred == "counts":
        lines.append(
            "Took the weights for counts, so that a row stands for so many separate cases. If they "
            "are sampling weights, add --weight-kind sampling."
        )
    elif inferred == "sampling":
        lines.append(
            "Took the weights for sampling weights, so that each row is one case. If they count "
            "cases, add --weight-kind counts."
        )
    if grouping.n_copies:
        are = "is a copy" if grouping.n_copies == 1 else "are copies"
        lines.append(
            f"{counted(grouping.n_copies, 'row')} {are} of another in every column that is learnt "
            "from, so they were held out together. If such rows are separate cases, add "
            "--independent-rows."
        )
    if grouping.time_feature is not None:
        name = fitted.model.feature_names[grouping.time_feature]
        lines.append(
            f"Held out whole stretches of {printable(name)}, since rows that are close in time "
            f"vouch for each other. {terminal.as_flag('time', name)} tests on later rows."
        )
    return lines + _extreme_lines(fitted)


def extreme_rows(fitted: Fitted) -> list[dict[str, Any]]:
    """The winsorized rows, from the most extreme. ``counted_as`` is what the leaf's mean took."""
    pruned = fitted.pruned
    if not pruned or not (extremes := pruned.validation.extremes):
        return []
    numbers, targets = fitted.row_numbers, extremes.targets[:, 0]
    counted_as = np.where(pruned.capped, extremes.used[:, 0], targets)
    # The repeats of one row of counts are listed once.
    found = dict(zip(extremes.rows.tolist(), np.c_[targets, counted_as].tolist(), strict=True))
    return [
        {"row": None if numbers is None else int(numbers[row]), "target": y, "counted_as": used}
        for row, (y, used) in found.items()
    ]


def _extreme_lines(fitted: Fitted) -> list[str]:
    if not (found := extreme_rows(fitted)):
        return []

    def amount(y: float) -> str:
        return quantity(y, True) if fitted.model.schema.targets[0].is_duration else estimate_text(y)

    def name(row: dict[str, Any]) -> str:
        return amount(row["target"]) + (f" in row {row['row']}" if row["row"] else "")

    named = listed(found, most=_MOST_NAMED, word=name)
    return [
        f"Kept {counted(len(found), 'extreme target')} from deciding the splits: {named}.",
        *(
            f"Check {name(row)}. It would ruin its leaf's mean, which counts it as "
            f"{amount(row['counted_as'])}; the scores count it as it is. --no-winsorize keeps it."
            for row in found
            if row["counted_as"] != row["target"]
        ),
    ]


def suspect_columns(fitted: Fitted) -> list[str]:
    """The columns behind a nearly perfect held-out score, which may give the target away."""
    if fitted.best_source == "train" or not _is_nearly_perfect(
        fitted.scored[fitted.best_source].tally
    ):
        return []
    shares = fitted.model.feature_importances
    order = np.argsort(-shares, kind="stable")
    count = min(int(np.searchsorted(shares[order].cumsum(), _BEHIND)) + 1, _MOST_NAMED)
    return [fitted.model.feature_names[at] for at in order[:count] if shares[at] > 0]


def note_suspects(fitted: Fitted) -> None:
    """Ask the user to check the `suspect_columns`."""
    if names := suspect_columns(fitted):
        it_is, it = ("it is", "it") if len(names) == 1 else ("they are", "them")
        terminal.note(
            f"The score is nearly perfect, and rests on {', '.join(map(printable, names))}. If "
            f"{it_is} known only after the target, or worked out from it, new rows will not score "
            f"so. {terminal.as_flag('drop', names)} leaves {it} out."
        )


def _is_nearly_perfect(tally: Tally) -> bool:
    scores, baseline = tally.scores(), tally.baseline()
    if "r2" in scores:
        return (scores["r2"] or 0) >= _NEARLY_ALL
    # Accuracy alone would be nearly perfect for any rare event, even with no tree.
    wrong = [1 - (each["accuracy"] or 0) for each in (scores, baseline)]
    is_accurate = wrong[1] > 0 and wrong[0] <= (1 - _NEARLY_ALL) * wrong[1]
    return is_accurate or (scores["auc"] or 0) >= 0.999
