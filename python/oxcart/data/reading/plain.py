"""The quick way through columns that are written plainly, which polars casts without help.

Everything here works on many columns at once, so that a wide table costs no more than a long one.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date

import polars as pl

from oxcart.data.reading.columns import Interpreter
from oxcart.data.reading.files import Rows
from oxcart.data.reading.inference import MOST_LEVELS_COMPARED
from oxcart.data.reading.numbers import MAY_BE_A_VALUE
from oxcart.data.reading.text import loosened, tidied, without
from oxcart.schema.spelling import PADDING

_SAMPLE_CELLS = 10_000
_WHOLE = "whole"
_DECIMAL = r"[-+]?(\d+{0}?\d*|{0}\d+)([eE][-+]?\d+)?|-?inf"
_GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_MOMENT = re.compile(
    r"(?:(?P<year>\d{4})-\d\d-\d\d|(?P<one>\d\d?)(?P<mark>[-/.])(?P<two>\d\d?)(?P=mark)\d{4})"
    r"((?P<between>[ T])\d\d?:\d\d(?P<seconds>:\d\d)?(?P<fraction>\.\d+)?(?P<zone>Z|[-+][\d:]+)?)?"
)


class PlainValues:
    """Casts columns of numbers and dates, in the forms that the first block shows.

    A form is ``"whole"``, a decimal mark, or a format of strptime.
    """

    def __init__(self, names: Collection[str], interpreter: Interpreter) -> None:
        self._names = names
        self._interpreter = interpreter
        self._forms: dict[str, list[str]] | None = None

    def cast(self, rows: Rows) -> dict[str, pl.Series]:
        """Those columns in which each cell of this block casts, and means what it casts to."""
        if rows.typed or rows.cells.is_empty():
            return {}
        if self._forms is None:
            self._forms = self._find_forms(rows.cells)
        interpreter, cells = self._interpreter, rows.cells.to_dict()
        done: dict[str, pl.Series] = {}
        for form, names in self._forms.items():
            # Whole numbers may yet turn out to be codes, among which None is a level.
            markers = interpreter.text_markers if form == _WHOLE else interpreter.markers
            texts = pl.DataFrame([cells[name] for name in names if cells[name].dtype == pl.String])
            # The user's own markers, such as -999, may cast, so they are taken out first.
            done |= {} if interpreter.options.missing else _cast(texts, form, markers)
            if untidy := [name for name in texts.columns if name not in done]:
                texts = texts[untidy].select(pl.all().str.strip_chars(PADDING))
                texts = texts.select(pl.when(~pl.all().is_in(markers)).then(pl.all()))
                done |= _cast(texts, form, markers)
        return done

    def _find_forms(self, cells: pl.DataFrame) -> dict[str, list[str]]:
        step = max(1, cells.height // (_SAMPLE_CELLS // cells.width + 10))
        markers, forms = set(self._interpreter.markers), defaultdict(list)
        samples = {
            column.name: {cell.strip(PADDING) for cell in column.to_list() if cell} - markers
            for column in cells[list(range(0, cells.height, step))]
            if column.dtype == pl.String
        }
        sure = self._interpreter.sure_decimal(any("," in "".join(s) for s in samples.values()))
        for name, sample in samples.items():
            if name in self._names and (
                form := self._number_form(name, sample, sure) or self._moment_form(name, sample)
            ):
                forms[form].append(name)
        return forms

    def _number_form(self, name: str, sample: set[str], sure: str | None) -> str | None:
        if all(cell.lstrip("+-").isdecimal() for cell in sample):
            return _WHOLE
        for mark in self._interpreter.decimal.stated or ".,":
            # 1.5 shows a decimal point, but 1.500 may be fifteen hundred.
            if all(map(re.compile(_DECIMAL.format(f"[{mark}]")).fullmatch, sample)) and (
                mark == sure or any(mark in c and not re.fullmatch(_GROUPED, c) for c in sample)
            ):
                self._interpreter.decimal.show(name, mark)
                return mark
        return None

    def _moment_form(self, name: str, sample: set[str]) -> str | None:
        found = [parts for cell in sample if (parts := _MOMENT.fullmatch(cell))]
        if len(found) < len(sample):
            return None
        form, parts = "%Y-%m-%d", max(found, key=lambda parts: (parts.end(), parts[0]))
        if not parts["year"]:
            shown = {key == "one" for p in found for key in ("one", "two") if int(p[key] or 0) > 12}
            orders = shown if (stated := self._interpreter.day_first.stated) is None else {stated}
            if len(orders) != 1:
                return None
            self._interpreter.day_first.show(name, day_first := orders.pop())
            form = parts["mark"].join(["%d", "%m", "%Y"] if day_first else ["%m", "%d", "%Y"])
        codes = {"between": f"{parts['between']}%H:%M", "seconds": ":%S", "fraction": "%.f"}
        codes["zone"] = "Z" if parts["zone"] == "Z" else "%#z"
        return form + "".join(code for key, code in codes.items() if parts[key])


def _cast(texts: pl.DataFrame, form: str, markers: list[str]) -> dict[str, pl.Series]:
    """The columns in which only markers fail to cast."""
    cell = pl.all()
    if form == _WHOLE:
        # Only digits that cast back to themselves, so that the column can still become text.
        is_canonical = (cell >= "1") | (cell == "0") | cell.str.starts_with("-")
        cast = texts.select(pl.when(is_canonical).then(cell.cast(pl.Int64, strict=False)))
    elif form in ".,":
        if form == ",":
            cell = pl.when(~cell.str.contains(".", literal=True)).then(cell.str.replace(",", "."))
        cast = texts.select(cell.cast(pl.Float64, strict=False))
    else:
        dtype = pl.Datetime("us") if "%H" in form else pl.Date()
        value = cell.str.strptime(dtype, form, strict=False, cache=False)
        cast = texts.select(value.dt.replace_time_zone("UTC") if form.endswith("Z") else value)
        # strptime would take 24-01-31 for a day in the year 24.
        cast = cast.select(pl.when(cell.dt.date() >= date(1000, 1, 1)).then(cell))
    return {
        new.name: new
        for new, old in zip(cast, texts, strict=True)
        if new.null_count() == old.null_count()
        or {*old.filter(new.is_null()).unique()} <= {None, *markers}
    }


def plain_text(columns: Iterable[pl.Series], markers: list[str]) -> dict[str, pl.Series]:
    """Those columns that are words which need no tidying and no warning, with markers as nulls."""
    frame, word = pl.DataFrame(list(columns)), pl.element()
    value = word.filter(~word.is_in(markers))
    is_odd = (word != tidied(word)) | word.str.contains(f"{MAY_BE_A_VALUE}|^(?i:true|false)$")
    # A first look at a few rows spares the hashing of long columns of values.
    for rows in sorted({min(frame.height, 100), frame.height}):
        if frame.is_empty():
            return {}
        query = frame.head(rows).lazy().select(pl.all().unique().implode())
        # The streaming engine costs more per column, and less per row.
        words = pl.concat(query.collect(engine="streaming" if rows > 50_000 else "in-memory"))
        is_plain = ~words.list.eval(is_odd).list.any()
        frame, words = frame[:, is_plain.arg_true()], words.filter(is_plain)
    values = words.list.eval(value)
    compared = values.list.head(MOST_LEVELS_COMPARED + 1)
    is_plain = compared.list.eval(loosened(word)).list.n_unique() == compared.list.len()
    # A column may hold markers alone, or NA among other codes of two letters.
    has_markers = values.list.len() < words.list.drop_nulls().list.len()
    is_plain &= values.list.eval(word.str.len_bytes() != 2).list.any() | ~has_markers
    is_plain &= values.list.len() > 0
    plain = frame[:, is_plain.arg_true()].to_dict()
    if marked := frame[:, (is_plain & has_markers).arg_true()].get_columns():
        stacked, rows = without(pl.concat(marked), markers), frame.height
        plain |= {c.name: stacked.slice(k * rows, rows).alias(c.name) for k, c in enumerate(marked)}
    return plain
