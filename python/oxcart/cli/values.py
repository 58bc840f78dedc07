"""From the text of an option to the numbers, classes and columns that it stands for."""

import csv
from collections.abc import Sequence
from contextlib import suppress

import click

from oxcart.data.reading.names import Names
from oxcart.schema.labels import codes_of
from oxcart.text import quoted


def literal(text: object) -> int | float | str:
    """A whole number, another number or a word. The parameter's own check then judges it."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(str(text))
    return str(text).lower()


def by_class(option: str, given: Sequence[str], classes: Sequence[object]) -> dict[object, float]:
    """The numbers of ``CLASS=NUMBER,...``, keyed by the classes themselves."""
    pairs = number_pairs(option, given)
    named = (classes[code] for code in codes_of(classes, pairs, option))
    return dict(zip(named, pairs.values(), strict=True))


def by_column(option: str, given: Sequence[str], columns: Sequence[str]) -> dict[str, float]:
    """The numbers of ``COLUMN=NUMBER,...``, keyed by the names that the file has."""
    names = Names(columns)
    return {names.find(name): number for name, number in number_pairs(option, given).items()}


def number_pairs(option: str, given: Sequence[str]) -> dict[str, float]:
    """``NAME=NUMBER,...`` as a dict. A name may hold commas and equals signs, as ``<=50K`` does."""
    pairs, pending = {}, []
    for part in ",".join(given).split(","):
        pending.append(part)
        name, equals, number = ",".join(pending).rpartition("=")
        if equals and not isinstance(value := literal(number), str):
            pairs[name.strip()] = float(value)
            pending.clear()
    if pending:
        raise click.BadParameter(
            f"it takes NAME=NUMBER,NAME=NUMBER, not {quoted(','.join(pending))}.",
            param_hint=f"'{option}'",
        )
    return pairs


def level_orders(_: object, __: object, given: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Each ``COLUMN=A,B,C``. A level that holds a comma is quoted as in CSV."""
    orders = {}
    for text in given:
        name, _, listing = text.partition("=")
        cells = next(csv.reader(listing.splitlines(), skipinitialspace=True), [])
        levels = tuple(cell.strip() for cell in cells)
        if len(levels) < 2 or len(set(levels)) < len(levels):
            raise click.BadParameter(f"{text!r} is not COLUMN=LOW,...,HIGH with each level once.")
        orders[name] = levels
    return orders
