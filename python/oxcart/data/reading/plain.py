"""The quick way through columns that are written plainly, which polars casts without help.

Everything here works on many columns at once, so that a wide table costs no more than a long one.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date

import polars as pl

from oxcart.data.reading.columns import MOST_LEVELS_COMPARED, Interpreter
from oxcart.data.reading.files import Rows
from oxcart.data.reading.numbers import MAY_BE_A_VALUE
from oxcart.data.reading.text import loosened, tidied
from oxcart.model.spelling import PADDING

_SAMPLE_CELLS = 20_000
_DAY = r"[1-9]\d{3}-\d\d-\d\d"
_NUMBER = r"[-+]?(\d+{0}?\d*|{0}\d+)([eE][-+]?\d+)?|-?inf"
_ZONES = {"": "", "Z": "Z", r"[-+]\d\d(:?\d\d)?": "%#z"}
# Each plain form under its pattern: whole numbers, a decimal mark, or a format of strptime.
_FORMS = {
    r"[-+]?\d+": "whole",
    _NUMBER.format(r"\."): ".",
    _NUMBER.format(","): ",",
    _DAY: "%Y-%m-%d",
} | {
    rf"{_DAY}{between}\d\d:\d\d{seconds}{zone}": f"%Y-%m-%d{between}%H:%M{form}{zone_form}"
    for between in " T"
    for seconds, form in {":\\d\\d": ":%S", r":\d\d(\.\d{1,9})?": ":%S%.f", "": ""}.items()
    for zone, zone_form in _ZONES.items()
}


class PlainValues:
    """Casts columns of numbers and ISO dates, in the forms that the first block shows."""

    def __init__(self, names: Collection[str], interpreter: Interpreter) -> None:
        self._names = names
        self._interpreter = interpreter
        self._forms: dict[str, list[str]] | None = None

    def cast(self, rows: Rows) -> dict[str, pl.Series]:
        """Those columns in which each cell of this block casts, and means what it casts to."""
        cells = rows.cells
        if rows.typed:
            return {}
        if self._forms is None and cells.height:
            self._forms = self._find_forms(cells)
        interpreter, done = self._interpreter, {}
        for form, names in (self._forms or {}).items():
            texts = cells[names].select(pl.col(pl.String))
            # The user's own markers, such as -999, may cast, so they are taken out first.
            done |= {} if interpreter.options.missing else _cast(texts, form)
            if untidy := [name for name in texts.columns if name not in done]:
                # Whole numbers may yet turn out to be codes, among which None is a level.
                markers = interpreter.text_markers if form == "whole" else interpreter.markers
                cell = pl.all().str.strip_chars(PADDING)
                done |= _cast(texts[untidy].select(pl.when(~cell.is_in(markers)).then(cell)), form)
        return done

    def _find_forms(self, cells: pl.DataFrame) -> dict[str, list[str]]:
        columns = [column for column in cells if column.dtype == pl.String]
        if not columns:
            return {}
        sample = pl.DataFrame(columns).gather_every(
            cells.height * len(columns) // _SAMPLE_CELLS + 1
        )
        stacked = pl.concat(sample.get_columns(), rechunk=True).str.strip_chars(PADDING)
        stacked = stacked.replace(self._interpreter.markers, None)

        def any_cell(holds: pl.Series) -> set[str]:
            found = holds.fill_null(False).to_numpy().reshape(sample.width, -1).any(axis=1)
            return {name for name, is_found in zip(sample.columns, found, strict=True) if is_found}

        decimal = self._interpreter.decimal
        sure = self._interpreter.sure_decimal(stacked.str.contains(",", literal=True).any())
        left = any_cell(stacked.is_not_null()) - any_cell(~stacked.str.contains(r"^[-+.,\di]"))
        left &= set(self._names)
        forms: dict[str, list[str]] = defaultdict(list)
        for pattern, form in _FORMS.items():
            if not left:
                break
            fitting = left - any_cell(~stacked.str.contains(f"^(?:{pattern})$"))
            if form in ".," and form != sure:
                # 1.5 shows a decimal point, but 1.500 may be fifteen hundred.
                grouped = stacked.str.contains(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")
                shown = any_cell(stacked.str.contains(form, literal=True) & ~grouped)
                fitting &= set() if decimal.stated else shown
            for name in fitting:
                forms[form].append(name)
                if form in ".,":
                    decimal.show(name, form)
            left -= fitting
        return forms


def _cast(texts: pl.DataFrame, form: str) -> dict[str, pl.Series]:
    cell = pl.all()
    if form == "whole":
        # Only digits that cast back to themselves, so that the column can still become text.
        is_canonical = (cell >= "1") | (cell == "0") | cell.str.starts_with("-")
        value = pl.when(is_canonical).then(cell.cast(pl.Int64, strict=False))
    elif form in ".,":
        if form == ",":
            cell = pl.when(~cell.str.contains(".", literal=True)).then(cell.str.replace(",", "."))
        value = cell.cast(pl.Float64, strict=False).fill_nan(None)
    else:
        dtype = pl.Datetime("us") if "%H" in form else pl.Date()
        value = cell.str.strptime(dtype, form, strict=False, cache=False)
        if form.endswith("Z"):
            value = value.dt.replace_time_zone("UTC")
        # strptime would take 24-01-31 for a day in the year 24.
        value = pl.when(value.dt.date() >= date(1000, 1, 1)).then(value)
    cast = texts.select(value)
    pairs = zip(cast, texts, strict=True)
    return {new.name: new for new, old in pairs if new.null_count() == old.null_count()}


def plain_text(columns: Iterable[pl.Series], markers: list[str]) -> dict[str, pl.Series]:
    """Those columns that are words which need no tidying and no warning, with markers as nulls."""
    frame, word = pl.DataFrame(list(columns)), pl.element()
    value = word.filter(~word.is_in(markers))
    is_odd = (word != tidied(word)) | word.str.contains(f"{MAY_BE_A_VALUE}|^(?i:true|false)$")
    # A first look at a few rows spares the hashing of long columns of values.
    for rows in sorted({min(frame.height, 100), frame.height}):
        if frame.is_empty():
            return {}
        words = pl.concat(frame.head(rows).select(pl.all().unique().implode()).get_columns())
        is_plain = ~words.list.eval(is_odd).list.any()
        frame, words = frame[:, is_plain.arg_true()], words.filter(is_plain)
    values = words.list.eval(value)
    compared = values.list.head(MOST_LEVELS_COMPARED + 1)
    is_plain = compared.list.eval(loosened(word)).list.n_unique() == compared.list.len()
    # A column may hold markers alone, or NA among other codes of two letters.
    has_markers = values.list.len() < words.list.drop_nulls().list.len()
    is_plain &= values.list.eval(word.str.len_bytes() != 2).list.any() | ~has_markers
    is_plain &= values.list.len() > 0
    marked = pl.col(frame[:, has_markers.arg_true()].columns)
    frame = frame.with_columns(pl.when(~marked.is_in(markers)).then(marked))
    return frame[:, is_plain.arg_true()].to_dict()
