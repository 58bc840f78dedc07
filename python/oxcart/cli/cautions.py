"""What ``oxcart fit`` found in the table that a reader of its scores should know."""

from typing import Any

from oxcart.cli import terminal
from oxcart.render.wording.numbers import estimate_text, quantity
from oxcart.render.wording.text import printable
from oxcart.text import counted, listed
from oxcart.workflow.fitted import Fitted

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
    output = fitted.scored["train"].tally.output
    if output.is_poisson and not output.is_rate and fitted.scored["train"].tally.weighted:
        lines.append(
            "Predicted the weighted mean of the target. If it counts events over the time in the "
            "column of weights, give that column to --exposure in place of --weight."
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


def _extreme_lines(fitted: Fitted) -> list[str]:
    if not (found := fitted.extreme_rows()):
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


def note_suspects(fitted: Fitted) -> None:
    """Ask the user to check the columns behind a nearly perfect score."""
    if names := fitted.suspect_columns():
        it_is, it = ("it is", "it") if len(names) == 1 else ("they are", "them")
        terminal.note(
            f"The score is nearly perfect, and rests on {', '.join(map(printable, names))}. If "
            f"{it_is} known only after the target, or worked out from it, new rows will not score "
            f"so. {terminal.as_flag('drop', names)} leaves {it} out."
        )
