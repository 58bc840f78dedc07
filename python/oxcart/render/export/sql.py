"""A tree as one SQL expression."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from oxcart.render.export.cases import Cases, as_cases, tested_features
from oxcart.render.export.dialects import Dialect, DuckDB, PostgreSQL
from oxcart.render.export.leaves import Result, labels_of, predictions, probabilities
from oxcart.render.export.sql_conditions import ColumnConditions
from oxcart.render.export.sqlite import SQLite
from oxcart.schema.types import Schema
from oxcart.text import listed

if TYPE_CHECKING:
    from oxcart.predictor import TreePredictor

DIALECTS: dict[str, Dialect] = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgres": PostgreSQL()}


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
    if not cases.backwards:
        # Like CASE ... END, a lone result must stay whole beside an operator.
        return f"({cases.otherwise})"
    schema, tested = model.schema, tested_features(cases)
    _refuse_ambiguous_names(engine, schema, tested)
    columns = {at: ColumnConditions(engine, schema.columns[at], schema.reading) for at in tested}
    guards = [
        f"  {guard}"
        for at in tested
        for guard in engine.guards(schema.columns[at], schema.reading, cases.otherwise)
    ]
    return _expression(engine, columns, cases, 0, guards)


def _results(
    model: TreePredictor, output: str, label: object, target: int | str | None
) -> Callable[[int], Result]:
    if output not in ("prediction", "probability", "leaf"):
        raise ValueError(f"output must be 'prediction', 'probability' or 'leaf', not {output!r}.")
    if label is not None and output != "probability":
        raise ValueError("A label goes with output='probability'.")
    if output == "leaf":
        return lambda leaf: leaf
    position = model.schema.target_position(target)
    if output == "prediction":
        return predictions(model, position).__getitem__
    classes = model.schema.targets[position].classes
    if classes is None:
        raise ValueError("A regression tree has no probabilities.")
    if label is None and len(classes) != 2:
        shown = listed(labels_of(model.schema.targets[position]), word=repr)
        raise ValueError(f"label must name the class whose probability is wanted: one of {shown}.")
    code = 1 if label is None else model._class_code(position, label)
    return lambda leaf: float(probabilities(model, position, leaf)[code])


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


def _expression(
    engine: Dialect,
    columns: dict[int, ColumnConditions],
    cases: Cases,
    level: int,
    guards: Sequence[str] = (),
) -> str:
    if not cases.backwards:
        return cases.otherwise
    whens = _whens(engine, columns, cases, level, "")
    return ("\n" + "  " * level).join(["CASE", *guards, *whens, f"  ELSE {cases.otherwise}", "END"])


def _whens(
    engine: Dialect, columns: dict[int, ColumnConditions], cases: Cases, level: int, outer: str
) -> Iterator[str]:
    """A list that would nest too deep is spliced into this one, behind the ``outer`` tests."""
    for split, left, then in cases.in_order():
        test = outer + columns[split.feature].test(split, left)
        if then.nesting < engine.max_nesting:
            yield f"  WHEN {test} THEN {_expression(engine, columns, then, level + 1)}"
        else:
            yield from _whens(engine, columns, then, level, f"{test} AND ")
            yield f"  WHEN {test} THEN {then.otherwise}"
