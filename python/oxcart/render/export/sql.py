"""A tree as one SQL expression."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from oxcart.model.conditions import TIME_KINDS, Split
from oxcart.model.schema import Scalar, Schema
from oxcart.render.export.cases import Cases, as_cases, tested_features
from oxcart.render.export.dialects import DIALECTS, Dialect
from oxcart.render.export.leaves import labels_of, predictions, probabilities

if TYPE_CHECKING:
    from oxcart.predictor import TreePredictor


def to_sql(
    model: TreePredictor,
    dialect: str,
    output: str = "prediction",
    label: object = None,
    target: int | str | None = None,
) -> str:
    """One expression, for ``SELECT <it> FROM t``, in "sqlite", "duckdb" or "postgres".

    ``output`` is "prediction", "leaf", or the "probability" of the class ``label``, by default the
    second of two. With several outputs, ``target`` is the name or position of the one to give.
    """
    if dialect not in DIALECTS:
        raise ValueError(f"dialect must be one of {list(DIALECTS)}, not {dialect!r}.")
    engine = DIALECTS[dialect]
    if model.n_leaves > engine.max_leaves:
        raise ValueError(
            f"The tree has {model.n_leaves:,} leaves, and the limit for {engine.title} is "
            f"{engine.max_leaves:,}. Prune it, or export it as Python or ONNX."
        )
    result_of = _results(model, output, label, target)
    cases = as_cases(model, lambda leaf: engine.literal(result_of(leaf)))
    _refuse_ambiguous_names(engine, model.schema, tested_features(cases))
    # Like CASE ... END, a lone result must stay whole beside an operator.
    return _expression(engine, cases, 0) if cases.backwards else f"({cases.otherwise})"


def _results(
    model: TreePredictor, output: str, label: object, target: int | str | None
) -> Callable[[int], Scalar]:
    if output not in ("prediction", "probability", "leaf"):
        raise ValueError(f"output must be 'prediction', 'probability' or 'leaf', not {output!r}.")
    if label is not None and output != "probability":
        raise ValueError("A label goes with output='probability'.")
    if output == "leaf":
        return lambda leaf: leaf
    position = _target_position(model.schema, target)
    if output == "prediction":
        return predictions(model, position).__getitem__
    code = _class_position(labels_of(model.schema.targets[position]), label)
    return lambda leaf: float(probabilities(model, position, leaf)[code])


def _target_position(schema: Schema, target: int | str | None) -> int:
    if target is None and len(schema.targets) == 1:
        return 0
    for position, known in enumerate(schema.targets):
        if target is not None and target in (position, known.name):
            return position
    choices = [known.name or position for position, known in enumerate(schema.targets)]
    raise ValueError(f"An expression gives one output: target must be one of {choices}.")


def _class_position(labels: list[Scalar], label: object) -> int:
    if not labels:
        raise ValueError("A regression tree has no probabilities.")
    if label is None and len(labels) == 2:
        return 1
    for code, known in enumerate(labels):
        if label is not None and (known == label or str(known) == str(label)):
            return code
    shown = ", ".join(map(repr, labels[:20])) + (", ..." if len(labels) > 20 else "")
    raise ValueError(f"label must name the class whose probability is wanted: one of {shown}.")


def _refuse_ambiguous_names(engine: Dialect, schema: Schema, tested: list[int]) -> None:
    namesakes = defaultdict(list)
    for column in schema.columns:
        namesakes[engine.resolved(column.name)].append(column.name)
    for feature in tested:
        first, *others = namesakes[engine.resolved(schema.columns[feature].name)]
        if others:
            raise ValueError(
                f"{engine.title} cannot tell the columns {first!r} and {others[0]!r} apart. "
                "Rename one."
            )


def _expression(engine: Dialect, cases: Cases, level: int) -> str:
    if not cases.backwards:
        return cases.otherwise
    lines = ["CASE", *_whens(engine, cases, level, ""), f"  ELSE {cases.otherwise}", "END"]
    return ("\n" + "  " * level).join(lines)


def _whens(engine: Dialect, cases: Cases, level: int, guard: str) -> Iterator[str]:
    """A list that would nest too deep is spliced into this one, each case behind its ``guard``."""
    for split, left, then in cases.in_order():
        test = guard + _test(engine, split, left)
        if then.nesting < engine.max_nesting:
            yield f"  WHEN {test} THEN {_expression(engine, then, level + 1)}"
        else:
            yield from _whens(engine, then, level, f"{test} AND ")
            yield f"  WHEN {test} THEN {then.otherwise}"


def _test(engine: Dialect, split: Split, left: bool) -> str:
    """A test that is true for the rows that go to one side, and false or NULL for the rest."""
    test = _away_from_missing(engine, split)
    # Unlike IS NOT TRUE, this means the same in a SQLite table with a column named "true".
    return f"NOT coalesce({test}, 1 = 0)" if left == split.missing_left else test


def _away_from_missing(engine: Dialect, split: Split) -> str:
    column = split.column
    if split.by_levels:
        return engine.among(column, split.listed_levels) if split.listed_levels else "1 = 0"
    if column.kind in TIME_KINDS:
        value = engine.time_value(column)
        if split.present_against_missing:
            return "1 = 0" if split.missing_left else f"{value} IS NOT NULL"
        # Against the first time on the right, nanoseconds count as their whole microsecond.
        return f"{value} {'>=' if split.missing_left else '<'} {engine.first_time(split)}"
    name, threshold = engine.identifier(column.name), engine.threshold(split)
    if not split.missing_left:
        return f"{name} <= {threshold}"
    # NaN sorts above infinity, and so does an empty text in SQLite.
    return f"{name} > {threshold} AND {name} <= {engine.infinity}"
