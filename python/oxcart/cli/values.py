"""From the text of an option to the numbers and names that it stands for."""

import csv
from collections.abc import Sequence
from contextlib import suppress

import click

from oxcart.text import quoted


def literal(text: object) -> int | float | str:
    """A whole number, another number or a word. The parameter's own check then judges it."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(str(text))
    return str(text).lower()


def number_pairs(option: str, given: Sequence[str]) -> dict[str, float]:
    """``NAME=NUMBER,...`` as a dict. A name may hold commas and equals signs, as ``<=50K`` does."""
    pairs, pending = {}, []
    for part in ",".join(given).split(",") if given else ():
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
