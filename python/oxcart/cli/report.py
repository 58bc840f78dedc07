"""What ``oxcart fit`` prints."""

from collections import defaultdict
from pathlib import Path

from oxcart.cli import terminal
from oxcart.cli.learning import Fitted
from oxcart.cli.overview import describe_model, short_tree, size_text, task_of
from oxcart.cli.scores import scores_text
from oxcart.fronts.model import Model
from oxcart.render.describe.wording import counted, printable

_KINDS = {"float32": "number", "ordered": "ordered category"}
_MOST_NAMES = 12


def print_fit(fitted: Fitted, output: Path | None) -> None:
    model, say = fitted.model, terminal.say
    say(f"Read {counted(fitted.rows + fitted.rows_without_target, 'row')}.")
    for line in _columns_by_kind(model):
        say(f"  {line}")
    if fitted.rows_without_target:
        say(f"Left out {counted(fitted.rows_without_target, 'row')} without a target.")
    for name, reason in fitted.left_out.items():
        say(f"Left out column {printable(name)} ({reason}).")
    say(_task_text(fitted))
    say(f"\n{short_tree(model)}")
    say(f"Tree: {size_text(model)}{_pruning_text(fitted)}.")
    weighted = ", weighted" * fitted.weighted
    if fitted.cross_validated:
        label = f"Cross-validated score ({fitted.folds} folds{weighted})"
        say(f"{label}: {scores_text(fitted.cross_validated)}")
    label = f"Training score (on the rows that it learnt from{weighted})"
    say(f"{label}: {scores_text(fitted.training)}")
    if output:
        say(f"Saved the model to {output}.")


def fit_summary(fitted: Fitted, output: Path | None) -> dict[str, object]:
    return {
        "rows": fitted.rows,
        "rows_without_target": fitted.rows_without_target,
        "columns_left_out": fitted.left_out,
        **describe_model(fitted.model),
        "ccp_alpha": fitted.ccp_alpha,
        "folds": fitted.folds,
        "cross_validated": fitted.cross_validated,
        "training": fitted.training,
        "model": output and str(output),
    }


def _columns_by_kind(model: Model) -> list[str]:
    groups = defaultdict(list)
    for column in model.schema.columns:
        levels = f" ({counted(len(column.levels), 'level')})" if column.levels else ""
        groups[_KINDS.get(column.kind, column.kind)].append(printable(column.name) + levels)
    lines = []
    for kind, names in groups.items():
        rest = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
        lines.append(f"{kind}: {', '.join(names[:_MOST_NAMES])}{rest}")
    return lines


def _task_text(fitted: Fitted) -> str:
    target = fitted.model.schema.targets[0]
    text = f"Task: {task_of(fitted.model)} of {printable(target.name)}"
    if target.classes is not None:
        text += f", {len(target.classes):,} class{'es' * (len(target.classes) != 1)}"
    reason = fitted.task_reason
    return f"{text} ({reason}; --task overrides)." if reason else f"{text}."


def _pruning_text(fitted: Fitted) -> str:
    before, alpha = fitted.leaves_before_pruning, f"at alpha {fitted.ccp_alpha:.4g}"
    if before is None:
        return f"; pruned {alpha}" if fitted.ccp_alpha else "; not pruned"
    if before == fitted.model.n_leaves:
        return "; cross-validation kept every leaf"
    return f"; pruned from {before:,} leaves {alpha}"
