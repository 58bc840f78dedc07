"""Which columns of a table a fit uses, and for what."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from oxcart.data.reading.names import Names
from oxcart.data.reading.options import ReadOptions
from oxcart.text import quoted


@dataclass(frozen=True, kw_only=True)
class ColumnChoices:
    """The columns as the user typed them. An item of a collection may list several, with commas.

    ``ordered`` gives a column its levels, from the lowest up. ``group`` and ``time`` decide which
    rows are held out together. With ``calendar``, the hour, weekday and month of ``time`` are
    learnt from.
    """

    target: str
    weight: str | None = None
    exposure: str | None = None
    group: str | None = None
    time: str | None = None
    features: Collection[str] = ()
    drop: Collection[str] = ()
    categorical: Collection[str] = ()
    ordered: dict[str, tuple[str, ...]] = field(default_factory=dict)
    keep_identifiers: bool = False
    calendar: bool = True

    def to_read(self, options: ReadOptions) -> ReadOptions:
        """The options for a fit's file. Labels are text, even where they look like numbers."""
        labels = [*self.categorical, *self.ordered, *([] if self.group is None else [self.group])]
        return replace(
            options, text=[*options.text, *labels], wanted=[self.target], fit_target=self.target
        )


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The columns by their names in the file. With ``listed``, no feature is left out.

    ``calendar_only`` is the ``time``, if it is among the features just for its calendar parts.
    With ``is_exposure``, the target counts events over the ``weight``.
    """

    target: str
    weight: str | None
    group: str | None
    time: str | None
    features: list[str]
    categorical: list[str]
    ordered: dict[str, tuple[str, ...]]
    listed: bool
    keep_identifiers: bool
    calendar_only: str | None
    is_exposure: bool

    @classmethod
    def find(cls, columns: Sequence[str], choices: ColumnChoices) -> "Roles":
        """Match the user's ``choices`` to a file's ``columns``."""
        names = Names(columns)
        target = names.find(choices.target)
        weight, group, time = (
            None if name is None else names.find(name)
            for name in (choices.exposure or choices.weight, choices.group, choices.time)
        )
        chosen = names.find_all(choices.features)
        if target in (weight, group, time, *chosen):
            raise ValueError(f"{quoted(target)} is the target, and cannot have another role too.")
        calendar_only = time if choices.calendar and not chosen else None
        others = [
            name
            for name in columns
            if name not in (target, weight, group) and (name != time or calendar_only)
        ]
        dropped = set(names.find_all(choices.drop))
        return cls(
            target=target,
            weight=weight,
            group=group,
            time=time,
            features=[name for name in dict.fromkeys(chosen or others) if name not in dropped],
            categorical=names.find_all(choices.categorical),
            ordered={names.find(name): levels for name, levels in choices.ordered.items()},
            listed=bool(chosen),
            keep_identifiers=choices.keep_identifiers,
            calendar_only=calendar_only,
            is_exposure=bool(choices.exposure),
        )

    @property
    def labels(self) -> list[str]:
        """The target, and the other columns that describe a row but are not learnt from."""
        names = (self.target, self.weight, self.group, self.time)
        return [name for name in dict.fromkeys(names) if name is not None]

    @property
    def needed(self) -> list[str]:
        """Every column that must be read."""
        return list(dict.fromkeys([*self.features, *self.labels]))
