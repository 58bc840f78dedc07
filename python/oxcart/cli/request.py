"""What ``oxcart fit`` was asked for, and what the target column then settles."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from oxcart.cli.tree_options import by_class, directions
from oxcart.data.preparation import Labels, as_target, infer_task
from oxcart.data.roles import ColumnChoices, Roles
from oxcart.fitting.settings import CLASS_CRITERIA, Settings


@dataclass(frozen=True, kw_only=True)
class Request:
    """``parameters`` holds only the hyperparameters that were given, as they were typed."""

    columns: ColumnChoices
    task: str | None
    cross_validate: bool
    cv: int
    rule: str
    parameters: dict[str, Any]


class Plan(NamedTuple):
    """The task, the reason for it if it was inferred, and the settings of the fit."""

    task: str
    task_reason: str | None
    settings: Settings


def plan_fit(labels: Labels, roles: Roles, request: Request) -> tuple[Labels, Plan]:
    """The labels with the target in the task's type, and the plan."""
    task, reason = _choose_task(labels, roles, request)
    labels = labels._replace(y=as_target(labels.y, task))
    criterion = "gini" if task == "classification" else "squared_error"
    given: dict[str, Any] = {"criterion": criterion, "random_state": 0} | request.parameters
    if weights := given.get("class_weight"):
        if task != "classification":
            raise ValueError("--class-weight is for classification, but the task is regression.")
        if weights != "balanced":
            classes = labels.y.unique().sort().to_list()
            given["class_weight"] = by_class("--class-weight", weights, classes)
    if signs := given.get("monotonic_cst"):
        given["monotonic_cst"] = directions(signs, roles.features)
    return labels, Plan(task, reason, Settings(**given))


def _choose_task(labels: Labels, roles: Roles, request: Request) -> tuple[str, str | None]:
    if criterion := request.parameters.get("criterion"):
        task = "classification" if criterion in CLASS_CRITERIA else "regression"
        if request.task not in (None, task):
            raise ValueError(f"--criterion {criterion} is for {task}, not for {request.task}.")
        return task, None
    if request.task:
        return request.task, None
    return ("classification", None) if roles.target in roles.categorical else infer_task(labels.y)
