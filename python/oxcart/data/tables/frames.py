"""pandas, polars and pyarrow frames, through narwhals."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from oxcart.data.forks import require_polars_threads
from oxcart.data.tables.sources import Coded, Plain, Source, code_objects, from_objects
from oxcart.schema.calendar import zone_name

Frame = nw.DataFrame[Any]
Series = nw.Series[Any]

# Past this many rows, copying a column costs more than fetching it on its own.
_BLOCK_MAX_ROWS = 20_000
_BLOCK_MIN_COLUMNS = 16


def as_frame(X: Any) -> Frame | None:
    """``X`` as a narwhals frame, if it is an eager data frame."""
    pyarrow = nw.dependencies.get_pyarrow()
    if pyarrow is not None and isinstance(X, pyarrow.RecordBatch):
        X = pyarrow.table(X)
    if nw.dependencies.is_polars_dataframe(X):
        require_polars_threads("Reading a polars frame")
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def as_series(y: Any) -> Series | None:
    """``y`` as a narwhals series, if it is one library's series."""
    if nw.dependencies.is_polars_series(y):
        require_polars_threads("Reading a polars series")
    series = nw.from_native(y, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def column_names(frame: Frame) -> list[str] | None:
    """The names, or None where pandas holds other labels, such as positions."""
    labels = frame.columns
    names = [str(label) for label in labels if isinstance(label, str)]
    if 0 < len(names) < len(labels):
        odd = next(label for label in labels if not isinstance(label, str))
        raise TypeError(
            f"Some column names are strings, but {odd!r} is not. "
            "Convert them all with X.columns = X.columns.astype(str)."
        )
    return names or None


def whole_matrix(frame: Frame, widen: bool) -> Any:
    """The frame as one matrix, where that is cheaper than its columns; otherwise None.

    That holds for a frame of one numeric type that is short or needs no copy, and for pandas's
    sparse columns around zero. With ``widen``, pandas's columns of several numeric types become
    float64.
    """
    dtypes = _native_dtypes(frame)
    if not dtypes:
        return None
    if all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
        return _sparse_matrix(frame.to_native(), set(dtypes))
    distinct = set(dtypes)
    if len(frame) > _BLOCK_MAX_ROWS and not (len(distinct) == 1 and _is_one_block(frame)):
        return None
    if not frame.implementation.is_pandas():
        is_float = len(distinct) == 1 and frame.get_column(frame.columns[0]).dtype.is_float()
        return frame.to_numpy() if is_float else None
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in distinct):
        return None
    if len(distinct) == 1:
        return frame.to_native().to_numpy()
    return frame.to_native().to_numpy(np.float64) if widen else None


def _is_one_block(frame: Frame) -> bool:
    """Whether pandas holds the frame as one matrix, which it then hands over without a copy."""
    if not frame.implementation.is_pandas():
        return False
    first_row = frame.to_native().iloc[:1]
    return np.may_share_memory(first_row.to_numpy(), first_row.to_numpy())


def _sparse_matrix(native: Any, dtypes: set[Any]) -> Any:
    if len(dtypes) > 1:
        # Between booleans and numbers, pandas would settle on objects.
        common = np.result_type(*(dtype.subtype for dtype in dtypes))
        native = native.astype(nw.dependencies.get_pandas().SparseDtype(common, 0))
    return native.sparse.to_coo()


def _native_dtypes(frame: Frame) -> list[Any]:
    """The library's own types, which come far sooner than narwhals's schema of a wide frame."""
    native = frame.to_native()
    return list(native.schema.types if frame.implementation.is_pyarrow() else native.dtypes)


def frame_columns(
    frame: Frame, positions: Sequence[int], names: Sequence[str]
) -> Callable[[int], Source]:
    """What makes the source of each column, given its index among the ``positions``."""
    fetched = {
        position: Plain(values)
        for group, block in numeric_blocks(frame, positions)
        for position, values in zip(group, block.T, strict=True)
    }
    labels = frame.columns
    if frame.implementation.is_pandas() and 2 * (len(positions) - len(fetched)) > len(labels):
        # Walking all of pandas's columns is much quicker than asking for each by name.
        for position, (_, column) in enumerate(frame.to_native().items()):
            if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
                fetched[position] = Plain(column.to_numpy())
    # Threads may then read their own series, and leave the frame alone.
    series = {at: frame.get_column(labels[at]) for at in positions if at not in fetched}
    return lambda at: fetched.get(positions[at]) or series_source(names[at], series[positions[at]])


def numeric_blocks(frame: Frame, positions: Sequence[int]) -> Iterator[tuple[list[int], Any]]:
    """In a wide, short frame, the numeric columns of each type: their positions and values."""
    if len(positions) < _BLOCK_MIN_COLUMNS or len(frame) > _BLOCK_MAX_ROWS:
        return
    dtypes = _native_dtypes(frame)
    groups = defaultdict(list)
    for position in positions:
        groups[dtypes[position]].append(position)
    labels = frame.columns
    for group in groups.values():
        dtype = frame.get_column(labels[group[0]]).dtype
        if len(group) < _BLOCK_MIN_COLUMNS or not _fits_numpy(dtype):
            continue
        block = frame[:, group].to_numpy()
        # Nulls turn integers into floats or objects, which may have lost digits.
        if block.dtype.kind in ("f" if dtype.is_float() else "iub"):
            yield group, block


def _fits_numpy(dtype: nw.dtypes.DType) -> bool:
    if dtype.is_integer():
        return dtype not in (nw.Int128, nw.UInt128)
    return dtype.is_float() or dtype == nw.Boolean


def series_source(name: str, series: Series) -> Source:
    """One column, in a form that no longer depends on its library."""
    if series.implementation.is_pandas_like():
        native = series.to_native()
        if getattr(native.dtype, "storage", None) == "pyarrow":
            chunks = native.array.__arrow_array__()
            if not hasattr(native.dtype, "pyarrow_dtype"):
                return _arrow_coded(chunks, ordered=False)
            series = nw.from_native(chunks, series_only=True)
        elif isinstance(native.dtype, np.dtype) or hasattr(native.dtype, "fill_value"):
            return _numpy_source(name, native.to_numpy())

    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _coded(series)
    if dtype.is_float():
        return Plain(series.to_numpy())
    if dtype.is_nested():
        raise TypeError(f"Column {name!r} has the nested type {dtype}, which a tree cannot split.")
    if dtype.is_decimal() and (floats := _decimal_floats(series)) is not None:
        return floats
    if dtype == nw.Time:
        return _times_of_day(series)
    if not (_fits_numpy(dtype) or dtype in (nw.Date, nw.Datetime, nw.Duration)):
        return from_objects(name, np.fromiter(series.to_list(), object, len(series)))

    zone = dtype.time_zone if isinstance(dtype, nw.Datetime) else None
    if zone is not None:
        zone = zone_name(getattr(getattr(series.to_native(), "dtype", None), "tz", None) or zone)
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if not series.null_count():
        return Plain(series.to_numpy(), None, zone)
    return Plain(series.drop_nulls().to_numpy(), ~series.is_null().to_numpy(), zone)


def _times_of_day(series: Series) -> Plain:
    times = series.drop_nulls().to_native()
    if series.implementation.is_polars():
        nanoseconds = times.to_physical().to_numpy()
    else:
        nanoseconds = times.cast("time64[ns]").cast("int64").to_numpy()
    present = ~series.is_null().to_numpy() if series.null_count() else None
    return Plain(nanoseconds.view("m8[ns]"), present, since_midnight=True)


def _numpy_source(name: str, values: Any) -> Source:
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} has dtype {values.dtype}.")
    return Plain(values) if values.dtype.kind in "fiubMm" else from_objects(name, values)


def _decimal_floats(series: Series) -> Plain | None:
    """The nearest floats, unless two values share one."""
    # A direct cast can miss the nearest float, which is the one that float(Decimal) gives.
    floats = series.cast(nw.String).cast(nw.Float64)
    return Plain(floats.to_numpy()) if floats.n_unique() == series.n_unique() else None


def _coded(series: Series) -> Coded:
    """Text or categories, by each library's own factorizer: narwhals gives no codes."""
    ordered = nw.is_ordered_categorical(series)
    native = series.to_native()
    if series.implementation.is_pandas_like():
        codes, distinct = (
            (native.cat.codes, native.cat.categories) if ordered else native.factorize()
        )
        values = _in_own_precision(distinct.tolist(), np.asarray(distinct[:0]).dtype)
        return Coded(np.asarray(codes), values, series.dtype != nw.String, ordered)
    if series.implementation.is_polars():
        return _polars_coded(native, nw.get_native_namespace(series), ordered)
    return _arrow_coded(native, ordered)


def _polars_coded(native: Any, polars: Any, ordered: bool) -> Coded:
    is_text = native.dtype == polars.String
    if is_text:
        # The default set of categories is shared by the whole process, and would keep these.
        native = native.cast(polars.Categorical(polars.Categories.random()))
    physical = native.to_physical()
    codes = (
        physical.cast(polars.Int64).fill_null(-1) if native.has_nulls() else physical
    ).to_numpy()
    if ordered:
        return Coded(codes, native.dtype.categories.to_list(), True, True)
    # A shared set also holds other columns' levels, so those in use are numbered afresh.
    firsts = native.gather(physical.arg_unique()).drop_nulls()
    used = firsts.to_physical().to_numpy()
    renumbered = np.full(int(used.max(initial=0)) + 2, -1, np.int32)
    renumbered[used] = np.arange(len(used))
    return Coded(renumbered.take(codes), firsts.to_list(), not is_text)


def _arrow_coded(chunks: Any, ordered: bool) -> Coded:
    encoded = _with_wide_indices(chunks).dictionary_encode()
    if not encoded.num_chunks:
        # Older releases of pyarrow cannot combine no chunks into a dictionary.
        return Coded(np.empty(0, np.int32), [])
    array = encoded.combine_chunks()
    indices, entries = array.indices, array.dictionary.to_pylist()
    codes = (indices.cast("int64").fill_null(-1) if indices.null_count else indices).to_numpy()
    if not hasattr(chunks.type, "index_type"):
        return Coded(codes, entries)
    # A dictionary that came with the data may hold nulls, repeats and entries that no row uses.
    used = np.full(len(entries) + 1, ordered)
    used[codes] = True
    kept = [entry if is_used else None for entry, is_used in zip(entries, used, strict=False)]
    lookup = code_objects([*kept, None])
    dtype = array.dictionary[:0].to_numpy(zero_copy_only=False).dtype
    return Coded(lookup.codes.take(codes), _in_own_precision(lookup.distinct, dtype), True, ordered)


def _with_wide_indices(chunks: Any) -> Any:
    """Each chunk may have its own dictionary, and together they can outgrow a narrow index."""
    if chunks.num_chunks < 2 or not hasattr(chunks.type, "index_type"):
        return chunks
    pyarrow = nw.dependencies.get_pyarrow()
    return chunks.cast(pyarrow.dictionary("int32", chunks.type.value_type, chunks.type.ordered))


def _in_own_precision(distinct: Sequence[Any], dtype: np.dtype[Any]) -> Sequence[Any]:
    """As a Python float, float32's 0.1 would be the level 0.10000000149."""
    return list(np.array(distinct, dtype)) if dtype.kind == "f" else distinct
