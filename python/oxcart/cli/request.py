"""What ``oxcart fit`` was asked for, and what the target column then settles."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from oxcart.cli.values import by_class, by_column
from oxcart.data.preparation import Labels, as_target, infer_task
from oxcart.data.reading.advice import Remedy, TableError
from oxcart.data.roles import ColumnChoices, Roles
from oxcart.fitting.forest import Bagging
from oxcart.fitting.settings import CLASS_CRITERIA, Settings


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of ``oxcart fit``, checked as far as they can be without the table."""

    columns: ColumnChoices
    task: str | None
    parameters: dict[str, Any]
    """Fields of `Settings`. The criterion is absent unless it was given."""
    validation: dict[str, Any] | None
    """``cv``, ``rule`` and ``scoring``, or None for a fit without cross-validation."""
    class_weight: tuple[str, ...]
    monotonic_cst: tuple[str, ...]
    costs: tuple[str, ...]
    test_share: float | None
    independent_rows: bool
    bagging: Bagging | None
    """A forest's parameters, or None for one tree."""


class Plan(NamedTuple):
    """The task, the reason for it if it was inferred, and what depends on the classes."""

    task: str
    task_reason: str | None
    settings: Settings
    costs: dict[object, float] | None


def plan_fit(labels: Labels, roles: Roles, request: Request) -> tuple[Labels, Plan]:
    """The labels with the target in the task's type, and the plan."""
    task, reason = _choose_task(labels, roles, request)
    labels = labels._replace(y=as_target(labels.y, task))

    def for_each_class(option: str, given: tuple[str, ...]) -> Any:
        if not given:
            return None
        if task != "classification":
            raise ValueError(f"{option} is for classification, but the task is regression.")
        if (option, *given) == ("--class-weight", "balanced"):
            # Drawing rows by their class's weight would leave no row of a rare class out of bag.
            return "balanced_subsample" if request.bagging else "balanced"
        return by_class(option, given, labels.y.unique().sort().to_list())

    signs = request.monotonic_cst
    settings = Settings(
        criterion="gini" if task == "classification" else "squared_error",
        max_features="sqrt" if request.bagging and task == "classification" else None,
        category_penalty=(request.bagging or Settings()).category_penalty,
        class_weight=for_each_class("--class-weight", request.class_weight),
        monotonic_cst=by_column("--monotonic-cst", signs, roles.features) if signs else None,
    )._replace(**request.parameters)
    return labels, Plan(task, reason, settings, for_each_class("--cost", request.costs))


def _choose_task(labels: Labels, roles: Roles, request: Request) -> tuple[str, str | None]:
    if criterion := request.parameters.get("criterion"):
        task = "classification" if criterion in CLASS_CRITERIA else "regression"
        if request.task not in (None, task):
            raise ValueError(f"--criterion {criterion} is for {task}, not for {request.task}.")
        return task, None
    if request.task:
        return request.task, None
    is_stated = roles.target in (*roles.categorical, *roles.ordered)
    return ("classification", None) if is_stated else infer_task(labels.y)


@contextmanager
def offering_drop(roles: Roles) -> Iterator[None]:
    """Where one feature stands in the way of a fit, add the remedy of leaving it out."""
    try:
        yield
    except TableError as error:
        is_spare = error.column in roles.features and error.column not in roles.labels
        if is_spare and len(roles.features) > 1:
            error.remedies += (Remedy("drop", [error.column], "to fit without that column"),)
        raise
