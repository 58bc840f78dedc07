"""What ``oxcart fit`` prints."""

import textwrap
from collections import defaultdict
from pathlib import Path

import numpy as np

from oxcart.cli import terminal
from oxcart.cli.cautions import evidence_lines
from oxcart.cli.overview import importance_lines, short_tree, size_text
from oxcart.evaluation.files import Scored
from oxcart.evaluation.summary import RARE
from oxcart.model.loading import AnyModel
from oxcart.model.tree import Model
from oxcart.render.wording.scores import score_text, scores_table, scores_text
from oxcart.render.wording.text import LINE_WIDTH, printable
from oxcart.text import counted, listed
from oxcart.workflow.fitted import SOURCES, Fitted

_KINDS = {"float32": "number", "ordered": "ordered category", "time": "time of day"}


def print_fit(fitted: Fitted, output: Path | None, label: object) -> None:
    model = fitted.model
    lines = [f"Read {counted(fitted.rows + fitted.rows_without_target, 'row')}."]
    kinds = _columns_by_kind(model, fitted.plan.settings.calendar_only)
    lines += [_wrapped(f"  {line}", "    ") for line in kinds]
    if fitted.rows_without_target:
        lines.append(f"Left out {counted(fitted.rows_without_target, 'row')} without a target.")
    for name, reason in fitted.left_out.items():
        lines.append(f"Left out column {printable(name)} ({reason}).")
    if fitted.n_repeats:
        lines.append(f"Repeated the rows by their counts, which made {fitted.n_repeats:,}.")
    if held_out := (fitted.n_repeats or fitted.rows) - fitted.scored["train"].tally.rows:
        lines.append(f"Held out {counted(held_out, 'row')} to test on.")
    lines += map(_wrapped, evidence_lines(fitted))
    lines += [_task_text(fitted), ""]
    if isinstance(model, Model):
        lines += [
            short_tree(model, label, output),
            f"Tree: {size_text(model)}{_pruning_text(fitted)}.",
        ]
    else:
        if important := importance_lines(model, fitted.oob_importances):
            lines += [*important, ""]
        least = fitted.min_samples_split or 0
        cut = f"; no node of under {least:,} rows is split" * (least > 2)
        lines.append(f"Forest: {size_text(model)}{cut}.")
    lines += map(_wrapped, _verdicts(fitted))
    lines += _score_lines(fitted)
    if output:
        lines.append(f"\nSaved the model to {output}.")
    terminal.say("\n".join(lines))


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, LINE_WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _score_lines(fitted: Fitted) -> list[str]:
    """The score to expect on new rows, and then all scores side by side."""
    source, scored = fitted.best_source, fitted.scored
    tally, duration = scored[source].tally, fitted.model.schema.targets[0].is_duration
    n_folds = fitted.pruned.n_folds if fitted.pruned else 0
    basis = {
        "test": counted(tally.rows, "row"),
        "cv": f"{n_folds} folds" if n_folds > 1 else f"{counted(tally.rows, 'row')} held out",
        "oob": f"{counted(tally.rows, 'row')}, by the trees that did not draw them",
        "train": "on the rows that it learnt from",
    }[source] + ", weighted" * tally.reads_as_weighted
    scores = scored[source].scores()
    main = ("accuracy", "r2", "auc", "rmse", *["d2"] * ("r2" not in scores), "standard_error")
    # Always naming the common class is accurate, so accuracy says little about a rare event.
    has_costs = bool(fitted.model.costs) and "auc" in scores
    if is_rare := (tally.baseline().get("accuracy") or 0) > 1 - RARE or has_costs:
        # Class weights bend the probabilities on purpose, which the Brier score would punish.
        main = "auc", "balanced_accuracy" if tally.output.target.class_weights else "brier"
    headline = scores_text({name: scores[name] for name in main if name in scores}, duration)
    if is_rare:
        headline += f" (no tree: {score_text(tally.baseline()[main[1]], main[1])})"
    columns = [
        (title + " (weighted)" * one.tally.reads_as_weighted, one.scores(), one.tally.baseline())
        for own, title in SOURCES.items()
        if (one := scored.get(own))
    ]
    table = scores_table(columns, duration)
    return [f"{SOURCES[source].capitalize()} score ({basis}): {headline}", "", table]


def _verdicts(fitted: Fitted) -> list[str]:
    """What a reader might otherwise take for a fault, or overlook."""
    model, pruned = fitted.model, fitted.pruned
    if isinstance(model, Model) and model.n_leaves == 1:
        if fitted.plan.settings.structure == "leaf":
            return []
        if pruned and pruned.n_folds and len(pruned.results["n_leaves"]) > 1:
            return ["No split beat the baseline on held-out rows, so every row is predicted alike."]
        return ["No split was possible, so every row is predicted alike."]
    if not isinstance(model, Model):
        return _rows_never_out_of_bag(fitted.scored)
    return _weak_splits(fitted) + _unexamined(fitted, model) + _one_label(model)


def _weak_splits(fitted: Fitted) -> list[str]:
    pruned = fitted.pruned
    if not pruned or not (count := int(pruned.results["n_weak_splits"][pruned.chosen])):
        return []
    return [
        f"{count:,} of its {counted(fitted.model.n_leaves - 1, 'split')} "
        f"{'is' if count == 1 else 'are'} weak: on its own, such a split could be chance."
    ]


def _unexamined(fitted: Fitted, model: Model) -> list[str]:
    count = model.n_leaves - 1 - int(model.nodes.given.sum()) - len(model.schema.support)
    if not (count and fitted.pruned and fitted.pruned.n_folds):
        return []
    splits = "the largest split was" if count == 1 else f"the {count:,} largest splits were"
    splits = splits if model.schema.support else "the splits were"
    return [f"To save time, {splits} not resampled. `oxcart evaluate --splits` examines them all."]


def _rows_never_out_of_bag(scored: dict[str, Scored]) -> list[str]:
    rows = scored["train"].tally.rows
    unscored = rows - (scored["oob"].tally.rows if "oob" in scored else 0)
    if unscored < rows / 100 or "test" in scored:
        return []
    return [
        f"The out-of-bag scores lack {counted(unscored, 'row')} that every tree drew, or that had "
        "no weight. --test 0.25 scores a fair sample."
    ]


def _one_label(model: Model) -> list[str]:
    classes, nodes = model.schema.targets[0].classes, model.nodes
    if classes is None or model.costs:
        return []
    common, *others = np.unique(nodes.predicted_class[nodes.leaves, 0])
    shares = nodes.value_of(0)[0]
    if others or not shares.min():
        return []
    # At this cost, a leaf is flagged when it holds more of the rare class than the whole table.
    rare, cost = classes[shares.argmin()], max(2, round(shares[common] / shares.min()))
    return [
        f"Every leaf predicts {printable(classes[common])}, though their rates differ.",
        f"Add {terminal.as_flag('cost', f'{rare}={cost}')} to flag the leaves where "
        f"{printable(rare)} is more common than in the whole table.",
    ]


def _columns_by_kind(model: AnyModel, calendar_only: str | None) -> list[str]:
    groups = defaultdict(list)
    for column in model.schema.columns:
        more = counted(len(column.levels), "level") if column.levels else ", ".join(column.calendar)
        if column.calendar:
            more = f"{'only' if column.name == calendar_only else 'also'} its {more}"
            more += f" in {printable(column.time_zone)}" if column.time_zone else ""
        groups[_KINDS.get(column.kind, column.kind)].append(
            printable(column.name) + (more and f" ({more})")
        )
    return [f"{kind}: {listed(names, word=str)}" for kind, names in groups.items()]


def _task_text(fitted: Fitted) -> str:
    target = fitted.model.schema.targets[0]
    text = f"Task: {fitted.plan.task} of {printable(target.name)}"
    if target.exposure:
        text += f", as a rate for each unit of {printable(target.exposure)}"
    if target.classes is not None:
        text += f", {len(target.classes):,} class{'es' * (len(target.classes) != 1)}"
    reason = fitted.plan.task_reason
    return f"{text} ({reason}; --task overrides)." if reason else f"{text}."


def _pruning_text(fitted: Fitted) -> str:
    pruned, settings = fitted.pruned, fitted.plan.settings
    parts = ["found by looking ahead"] * (settings.search == "lookahead")
    if pruned and pruned.chosen:
        before = int(pruned.results["n_leaves"][0])
        parts.append(f"pruned from {before:,} leaves")
    elif settings.ccp_alpha:
        parts.append(f"pruned at alpha {settings.ccp_alpha:.4g}")
    elif (
        isinstance(fitted.model, Model)
        and fitted.model.nodes.given.sum() * 2 + 1 == len(fitted.model.nodes) > 1
    ):
        parts.append("as it was given")
    elif not parts:
        parts.append("cross-validation kept every leaf" if "cv" in fitted.scored else "not pruned")
    if pruned and pruned.min_samples_leaf > 1 and settings.structure is None:
        parts.append(f"at least {pruned.min_samples_leaf:,} rows a leaf")
    if fitted.model.shrinkage:
        parts.append(f"shrinkage {fitted.model.shrinkage:g}")
    return f"; {', '.join(parts)}"
