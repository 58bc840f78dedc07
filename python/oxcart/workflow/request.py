"""What a fit of a file was asked for, and what the target column then settles."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

from oxcart.data.preparation import Labels, as_rate, as_target, infer_task
from oxcart.data.reading.advice import Remedy, TableError
from oxcart.data.reading.names import Names
from oxcart.data.reading.options import ReadOptions
from oxcart.data.roles import ColumnChoices, Roles
from oxcart.fitting.forest import Bagging
from oxcart.fitting.settings import Settings
from oxcart.fitting.validation import CLASS_CRITERIA
from oxcart.model.loading import AnyModel
from oxcart.model.tree import Model
from oxcart.progress import Progress
from oxcart.schema.labels import by_class
from oxcart.schema.types import Reading
from oxcart.text import quoted


@dataclass(frozen=True)
class Request:
    """A fit's options, as far as they are known without the table, in the user's own names."""

    columns: ColumnChoices
    parameters: dict[str, Any]
    """Fields of `Settings`. The criterion is absent unless it was given."""
    validation: dict[str, Any] | None
    """``cv``, ``rule`` and ``scoring``, or None for a fit without cross-validation."""
    task: str | None = None
    class_weight: Mapping[str, float] | str | None = None
    monotonic_cst: Mapping[str, float] | None = None
    costs: Mapping[str, float] | None = None
    test_share: float | None = None
    independent_rows: bool = False
    bagging: Bagging | None = None
    """A forest's parameters, or None for one tree."""
    option_name: Callable[[str], str] = str
    """What an error calls each of these options."""
    progress: Callable[[str], AbstractContextManager[Progress]] = lambda _: nullcontext()
    """Shows the progress of the stage that it is given the name of."""

    def to_read(self, options: ReadOptions) -> ReadOptions:
        """The options for the fit's file, which a refit reads as its model's file was read."""
        if isinstance(model := self.parameters.get("structure"), Model):
            tested = compress(model.schema.columns, model._is_used)
            texts = [it.name for it in tested if it.levels and isinstance(it.levels[0], str)]
            options = replace(options.after(model.schema.reading), text=[*options.text, *texts])
        return self.columns.to_read(options)


class Plan(NamedTuple):
    """The task, the reason for it if it was inferred, and what depends on the classes."""

    task: str
    task_reason: str | None
    settings: Settings
    costs: dict[object, float] | None
    exposure: str | None

    def applied(self, model: AnyModel, reading: Reading) -> AnyModel:
        """The grown model with its costs or exposure, and with the way that its file was read."""
        if self.exposure:
            model = model._with_exposure(self.exposure)
        model = model._with_reading(reading)
        return model.with_costs(self.costs) if self.costs else model


def plan_fit(labels: Labels, roles: Roles, request: Request) -> tuple[Labels, Plan]:
    """The labels with the target in the task's type, and the plan."""
    task, reason = _choose_task(labels, roles, request)
    labels = labels._replace(y=as_target(labels.y, task))
    if roles.is_exposure and labels.weights is not None:
        labels = labels._replace(y=as_rate(labels.y, labels.weights))
        if not labels.y.sum():
            raise ValueError(f"{quoted(roles.target)} has no events, so there is no rate to fit.")

    def for_each_class(option: str) -> Any:
        if not (given := getattr(request, option)):
            return None
        name = request.option_name(option)
        if task != "classification":
            raise ValueError(f"{name} is for classification, but the task is regression.")
        if given == "balanced":
            # Drawing rows by their class's weight would leave no row of a rare class out of bag.
            return "balanced_subsample" if request.bagging else "balanced"
        return by_class(labels.y.unique().sort().to_list(), given, name)

    features = Names([name for name in roles.features if name != roles.calendar_only])
    signs = request.monotonic_cst or {}
    settings = Settings(
        criterion="gini" if task == "classification" else "squared_error",
        max_features="sqrt" if request.bagging and task == "classification" else None,
        category_penalty=(request.bagging or Settings()).category_penalty,
        calendar_only=roles.calendar_only,
        class_weight=for_each_class("class_weight"),
        monotonic_cst={features.find(name): sign for name, sign in signs.items()} or None,
    )._replace(**request.parameters)
    return labels, Plan(
        task, reason, settings, for_each_class("costs"), roles.weight if roles.is_exposure else None
    )


def _choose_task(labels: Labels, roles: Roles, request: Request) -> tuple[str, str | None]:
    if criterion := request.parameters.get("criterion"):
        task = "classification" if criterion in CLASS_CRITERIA else "regression"
        if request.task not in (None, task):
            option = request.option_name("criterion")
            raise ValueError(f"{option} {criterion} is for {task}, not for {request.task}.")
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
