"""From the options of ``oxcart fit`` to a request, with their defaults and checks."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from oxcart.data.reading.names import Names
from oxcart.data.reading.options import as_list
from oxcart.data.roles import ColumnChoices
from oxcart.fitting.forest import Bagging
from oxcart.fitting.settings import CROSS_VALIDATED, Settings
from oxcart.fitting.structure import entries_of
from oxcart.fitting.validation import check, number, require, words
from oxcart.model.facts import task_of
from oxcart.model.loading import load
from oxcart.model.tree import Model
from oxcart.workflow.request import Request

# Each option, and those that contradict it.
_EXCLUSIVE = {
    "prune": ("ccp_alpha",),
    "group": ("time", "independent_rows"),
    "time": ("independent_rows",),
    "exposure": ("weight", "weight_kind"),
    "leaves": ("max_leaf_nodes",),
    "trees": (
        "leaves",
        "prune",
        "cv",
        "rule",
        "scoring",
        "search",
        "effort",
        "objective",
        "split_penalty",
        "structure",
    ),
}
# These name classes or columns, so they wait until the table has been read.
BY_NAME = ("class_weight", "monotonic_cst", "costs")
_COLUMNS = [field.name for field in fields(ColumnChoices)]
OPTIONS = {*_COLUMNS, *Settings._fields, *BY_NAME, *_EXCLUSIVE, *_EXCLUSIVE["trees"]}
OPTIONS = OPTIONS - {"calendar_only"} | {"task", "test", "independent_rows"}


class UsageError(ValueError):
    """The options contradict each other."""


def make_request(
    given: dict[str, Any], name_of: Callable[[str], str], notify: Callable[[str], None]
) -> Request:
    """``name_of`` spells an option as the user does. Only a share counts as the ``test``."""
    for name, others in _EXCLUSIVE.items():
        if name in given and (other := next(filter(given.__contains__, others), None)):
            raise UsageError(f"Give {name_of(name)} or {name_of(other)}, not both.")
    if isinstance(file := given.get("structure"), str | PathLike) and file not in ("leaf", "grow"):
        given = given | {"structure": _read_structure(Path(file))}
    if isinstance(refitted := given.get("structure"), Model):
        given = given | {k: given.get(k) or v for k, v in _options_of(refitted, given).items()}

    def picked(names: Iterable[str]) -> dict[str, Any]:
        return {name: given[name] for name in names if name in given}

    parameters: dict[str, Any] = {"random_state": 0} | picked({*Settings._fields} - {*BY_NAME})
    if "exposure" in given:
        parameters = {"criterion": "poisson", "weight_kind": "sampling"} | parameters
        if parameters["criterion"] != "poisson" or given.get("task") == "classification":
            raise UsageError(
                f"{name_of('exposure')} fits a rate, by regression on the criterion poisson."
            )
    if "leaves" in given:
        # The search cannot start from given splits.
        search = "greedy" if "structure" in given else "lookahead"
        parameters = {"search": search, "max_leaf_nodes": given["leaves"]} | parameters
    if parameters.get("search") != "lookahead" and picked(["effort", "objective"]):
        effort, objective, leaves = map(name_of, ("effort", "objective", "leaves"))
        raise UsageError(f"{effort} and {objective} steer a search. Add {leaves} N.")
    if isinstance(prune := given.get("prune"), int | float):
        parameters["ccp_alpha"] = prune
    elif prune not in (None, "cv", "none"):
        raise UsageError(f"{name_of('prune')} takes cv, none or a number, not {prune!r}.")
    if "task" in given:
        require("task", given["task"], *words("classification", "regression"))
    if isinstance(share := given.get("test"), int | float):
        require("test", share, number("from 0.01 to 0.99", lambda x: 0.01 <= x <= 0.99))
    else:
        share = None

    validation, bagging = None, None
    if prune != "none" and "ccp_alpha" not in parameters and "trees" not in given:
        # "leaves" has settled the size, so the folds only score it, unless pruning is asked for.
        rule = None if "leaves" in given and prune is None else "1se"
        validation = {"cv": "auto", "rule": rule} | picked(["cv", "rule", "scoring"])
        parameters = CROSS_VALIDATED | parameters
        for name in ("cv", "rule"):
            check(name, validation[name])
    elif "trees" in given:
        if is_auto := parameters.get("min_samples_split", "auto") == "auto":
            parameters.pop("min_samples_split", None)
        bagging = Bagging(given["trees"], scores=True, chooses_node_size=is_auto).checked()
        if "time" in given and not share:
            time, test = name_of("time"), name_of("test")
            notify(f"Out-of-bag scores ignore {time}. Add {test} 0.25 to follow it.")
    elif unused := picked(["cv", "rule", "scoring", *(() if share else ("group", "time"))]):
        names = " or ".join(map(name_of, unused))
        notify(f"This fit is not cross-validated, so no folds follow {names}.")
    Settings(**parameters).checked(auto=validation is not None)
    lists: dict[str, Any] = picked(["features", "drop", "categorical"])
    lists = {name: as_list(names) for name, names in lists.items()}
    return Request(
        columns=ColumnChoices(**picked(_COLUMNS) | lists),
        parameters=parameters,
        validation=validation,
        test_share=share,
        bagging=bagging,
        option_name=name_of,
        **picked(["task", "independent_rows", *BY_NAME]),
    )


def _options_of(model: Model, given: dict[str, Any]) -> dict[str, Any]:
    """The options that give a model's figures their meaning, if its refit has the same task."""
    target, *others = model.schema.targets
    is_same = not others and Names([target.name or ""]).matches(given["target"])
    if not is_same or given.get("task", task_of(model)) != task_of(model):
        return {}
    options: dict[str, Any] = {} if "exposure" in given else {"criterion": model.criterion}
    if target.exposure and not given.keys() & _EXCLUSIVE["exposure"]:
        options["exposure"] = target.exposure
    if target.class_weights:
        options["class_weight"] = dict(zip(model.classes, target.class_weights, strict=True))
    return options


def _read_structure(path: Path) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(entry := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise ValueError(f"a split has the key {key!r:.80} twice")
        return entry

    with suppress(ValueError):
        return load(path)
    try:
        structure = json.loads(path.read_bytes(), object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The structure in {path} cannot be read as JSON: {error}.") from None
    if isinstance(structure, dict) and "format" in structure:
        # It is meant as a model, so loading it says best what is wrong.
        load(path)
    entries_of(structure)
    return structure
