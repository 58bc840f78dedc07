"""A polars frame that shows what matters of a table of leaves or splits."""

import polars as pl

_MOST_ROWS, _MOST_LETTERS = 60, 400
# As text, polars would hide the middle columns, which hold the rates. These are hidden instead.
_DETAILS = (
    *("label", "weight", "share", "rate_low", "rate_high", "plain_rate", "lift"),
    *("cumulative_share", "capture", "column", "low", "high"),
)
_FEW_COLUMNS = 8


class Table(pl.DataFrame):
    """An ordinary frame but for how it prints: with whole rules, and with its rates in view."""

    def _config(self) -> pl.Config:
        return pl.Config(tbl_cols=-1, tbl_rows=_MOST_ROWS, fmt_str_lengths=_MOST_LETTERS)

    def _rounded(self) -> pl.DataFrame:
        small = pl.selectors.float()
        return pl.DataFrame(self).with_columns(
            pl.when(small.abs() < 1000).then(small.round_sig_figs(4)).otherwise(small.round(1))
        )

    def __str__(self) -> str:
        hidden = [name for name in self.columns if name.removeprefix("test_") in _DETAILS]
        hidden *= self.width > _FEW_COLUMNS
        with self._config(), pl.Config(tbl_hide_dataframe_shape=True, tbl_width_chars=120):
            text = str(self._rounded().drop(hidden))
        return f"shape: {self.shape}\n{text}" + f"\nand {', '.join(hidden)}" * bool(hidden)

    def _repr_html_(self, *, _from_series: bool = False) -> str:
        with self._config():
            return self._rounded()._repr_html_(_from_series=_from_series)
