"""The hyperparameters, under scikit-learn's names."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import click

from oxcart.data.reading.names import Names, classes_by_text, listed
from oxcart.fitting.settings import CLASS_CRITERIA, NUMBER_CRITERIA


class Amount(click.ParamType):  # type: ignore[type-arg]
    """A finite number from 0 to ``most``, or one of some words."""

    name = "number"

    def __init__(self, most: float = math.inf, words: Sequence[str] = ()) -> None:
        self._most = most
        self._words = words

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value).lower() in self._words:
            return value.lower()
        try:
            if math.isfinite(number := self._parse(str(value))) and self._allows(number):
                return number
        except (ValueError, OverflowError):
            pass
        self.fail(f"{value!r} is not {' or '.join([*self._words, self._wanted()])}.", param, ctx)

    def _parse(self, text: str) -> float:
        return float(text)

    def _allows(self, number: float) -> bool:
        return 0 <= number <= self._most

    def _wanted(self) -> str:
        return f"a number from 0 {'up' if self._most == math.inf else f'to {self._most}'}"


class CountOrShare(Amount):
    """A whole number, or a fraction of all that there are."""

    def __init__(self, least: int, words: Sequence[str] = ()) -> None:
        super().__init__(1.0, words)
        self._least = least

    def _parse(self, text: str) -> float:
        return int(text) if text.isdigit() else float(text)

    def _allows(self, number: float) -> bool:
        return number >= self._least if isinstance(number, int) else 0 < number <= 1

    def _wanted(self) -> str:
        return f"a whole number from {self._least} up, or a share such as 0.1"


def _option(name: str, kind: object, metavar: str | None, text: str) -> Callable[[Any], Any]:
    return click.option(name, type=kind, metavar=metavar, help=text)


_OPTIONS = (
    _option(
        "--criterion",
        click.Choice(CLASS_CRITERIA + NUMBER_CRITERIA),
        "NAME",
        f"{', '.join(CLASS_CRITERIA)}; {', '.join(NUMBER_CRITERIA)}. The first is the default.",
    ),
    _option("--splitter", click.Choice(["best", "random"]), None, "Try every cut, or draw one."),
    _option("--max-depth", click.IntRange(1), "N", "The most splits on a path."),
    _option("--min-samples-split", CountOrShare(2), "N|SHARE", "The fewest rows to split."),
    _option("--min-samples-leaf", CountOrShare(1), "N|SHARE", "The fewest rows in a leaf."),
    _option("--min-weight-fraction-leaf", Amount(0.5), "SHARE", "The least weight in a leaf."),
    _option(
        "--max-features",
        CountOrShare(1, ["sqrt", "log2"]),
        "N|SHARE|sqrt|log2",
        "The columns that each node draws.",
    ),
    _option("--max-leaf-nodes", click.IntRange(2), "N", "Grow best first, to this many leaves."),
    _option("--min-impurity-decrease", Amount(), "X", "The least gain that a split must bring."),
    _option("--ccp-alpha", Amount(), "ALPHA", "The same as --prune ALPHA."),
    _option("--class-weight", str, "balanced|CLASS=W,...", "Each class's weight."),
    _option("--monotonic-cst", str, "COLUMN=1|-1,...", "Make the prediction rise or fall."),
    _option("--random-state", click.IntRange(0, 2**32 - 1), "N", "Seeds folds and draws; 0."),
)


def tree_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options. Each is None unless it is given."""
    for option in reversed(_OPTIONS):
        option(command)
    return command


def by_class(option: str, given: str, classes: Sequence[object]) -> dict[object, float]:
    """The numbers of ``CLASS=NUMBER,...``, keyed by the classes themselves."""
    by_text = classes_by_text(classes)
    pairs = _pairs(option, given)
    if unknown := [label for label in pairs if label not in by_text]:
        raise ValueError(
            f"{option} names {listed(unknown)}, but the classes are {listed(classes)}."
        )
    return {by_text[label]: number for label, number in pairs.items()}


def directions(given: str, features: Sequence[str]) -> dict[str, float]:
    names = Names(features)
    return {names.find(name): sign for name, sign in _pairs("--monotonic-cst", given).items()}


def _pairs(option: str, given: str) -> dict[str, float]:
    parts = (pair.rpartition("=") for pair in given.split(","))
    try:
        return {key.strip(): float(number) for key, _, number in parts}
    except ValueError:
        raise ValueError(f"{option} takes NAME=NUMBER,NAME=NUMBER, not {given!r}.") from None
