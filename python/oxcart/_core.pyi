from collections.abc import Callable, Sequence
from typing import Literal, NotRequired, Protocol, TypeAlias, TypedDict, final

import numpy as np
from numpy.typing import NDArray

__version__: str

_Floats: TypeAlias = NDArray[np.float32] | NDArray[np.float64]

class _Sparse(Protocol):
    """CSR (``by_rows``) to predict, CSC to fit. Indices are sorted, without duplicates."""

    @property
    def by_rows(self) -> bool: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def indptr(self) -> NDArray[np.int64]: ...
    @property
    def indices(self) -> NDArray[np.int32]: ...
    @property
    def data(self) -> _Floats: ...

# A matrix, a list of columns or a sparse matrix: aligned, in native byte order, with any strides.
_Table: TypeAlias = _Floats | list[_Floats] | _Sparse
# Rows by outputs: class codes, with each output's number of classes, or numbers.
_Targets: TypeAlias = tuple[NDArray[np.uint32], list[int]] | NDArray[np.float64]

class _Strategy(TypedDict, total=False):
    sort_on_demand: bool
    block_rows: int
    compact_routes: bool
    subtree_rows: int
    portable: bool

class _Params(TypedDict):
    """Every count is absolute, and below 2**63."""

    criterion: Literal["gini", "entropy", "squared_error", "absolute_error", "poisson"]
    splitter: NotRequired[Literal["best", "random"]]
    max_depth: NotRequired[int | None]
    min_samples_split: NotRequired[int]
    min_samples_leaf: NotRequired[int]
    min_weight_fraction_leaf: NotRequired[float]
    max_features: NotRequired[int | None]
    max_leaf_nodes: NotRequired[int | None]
    min_impurity_decrease: NotRequired[float]
    ccp_alpha: NotRequired[float]
    monotonic: NotRequired[list[int]]
    categorical: NotRequired[list[int]]
    seed: NotRequired[int]
    strategy: NotRequired[_Strategy]

def thread_count(n_jobs: int | None) -> int: ...
def fit(
    table: _Table,
    targets: _Targets,
    weights: NDArray[np.float64] | None,
    params: _Params,
    n_jobs: int | None = None,
    progress: Callable[[float], object] | None = None,
) -> Tree: ...
def cross_validate(
    table: _Table,
    targets: _Targets,
    weights: NDArray[np.float64] | None,
    params: _Params,
    folds: Sequence[tuple[NDArray[np.uint32] | None, NDArray[np.uint32]]],
    n_jobs: int | None = None,
    progress: Callable[[float], object] | None = None,
) -> tuple[Tree, dict[str, NDArray[np.float64]]]:
    """The unpruned tree, and a table with a row per subtree of its pruning path.

    A fold is its training rows (None for all but the held-out ones) and its held-out rows.
    The table has ``ccp_alpha`` (rising), ``n_leaves``, ``train_loss``, ``cv_loss``, ``cv_loss_se``.
    """

def split_gains(
    table: _Table,
    targets: _Targets,
    weights: NDArray[np.float64] | None,
    params: _Params,
) -> list[tuple[float, float, float, list[int] | None, bool, int, float]]:
    """Every cut that the root tries in a table of one column.

    Each is (threshold, value below, value above, left level codes, missing go left, rows on the
    left, drop in impurity). The first three are NaN for a category, and +inf for present against
    missing.
    """

def fit_shard(
    table: _Table,
    features: list[int],
    n_features: int,
    targets: _Targets,
    weights: NDArray[np.float64] | None,
    params: _Params,
    all_gather: Callable[[bytes], list[bytes]],
    n_jobs: int | None = None,
    progress: Callable[[float], object] | None = None,
) -> Tree:
    """Grow the whole tree while holding only the columns ``features`` (rising) of ``n_features``.

    Every shard gets the same rows, targets and parameters, and returns the same tree. Twice per
    level (per split, under ``max_leaf_nodes``), each calls ``all_gather`` with its message and
    needs every shard's message of that round back, its own included, in any order. Messages
    depend on the data alone, so a shard that is rebuilt catches up on the recorded replies.
    """

@final
class Tree: ...
