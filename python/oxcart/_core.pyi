from collections.abc import Callable, Sequence
from typing import Any, Literal, NotRequired, Protocol, Self, TypeAlias, TypedDict, TypeVar, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from oxcart.progress import Progress
from oxcart.schema.types import Column, Part, Schema

__all__ = [
    "BINARY_SIGNATURE",
    "FREE_LEVELS",
    "HAS_FRACTION",
    "HAS_MISSING",
    "HAS_WIDE",
    "MAX_FILE_BYTES",
    "Calendar",
    "Fitted",
    "Forest",
    "Ranking",
    "RowPredictor",
    "StructureError",
    "Tree",
    "Urn",
    "__version__",
    "decode_model",
    "encode_model",
    "fit",
    "fit_forest",
    "fit_shard",
    "grow_folds",
    "in_threads",
    "move_thresholds",
    "score_subtrees",
    "split_gains",
    "split_table",
    "survey",
    "thread_count",
    "training_losses",
    "vector_bits",
]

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
    presort: bool
    screen: bool
    packed: bool
    pair_rows: int
    buckets: int
    block_rows: int
    subtree_rows: int
    vector_bits: int

class _GivenSplit(TypedDict):
    feature: int
    at: float | None
    # The rising codes that go left, and those that go right.
    levels: tuple[list[int], list[int]] | None
    missing_left: bool | None
    children: tuple[int, int]

_Given: TypeAlias = Literal["grow", "leaf"] | dict[Literal["split"], _GivenSplit]

class StructureError(ValueError):
    """A given split does not suit its rows. Its arguments are the problem and the entry's place."""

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
    class_weights: NotRequired[Sequence[float]]
    category_penalty: NotRequired[float]
    structure: NotRequired[list[_Given]]
    # The effort and the objective.
    lookahead: NotRequired[tuple[float, Literal["impurity", "error"]] | None]
    draws_ties: NotRequired[bool]
    seed: NotRequired[int]
    strategy: NotRequired[_Strategy]

_Result = TypeVar("_Result")
_Problem: TypeAlias = tuple[_Table, _Targets, NDArray[np.float64] | None, _Params]

def vector_bits() -> int: ...
def thread_count(n_jobs: int | None) -> int: ...
def fit(problem: _Problem, n_jobs: int | None = None, progress: Progress = None) -> Tree: ...
def survey(table: _Table, n_jobs: int | None = 1) -> tuple[bytes, list[float]]:
    """Each column's bits, such as `HAS_FRACTION`, and its share of missing values, if any."""

def in_threads(
    work: Callable[[int], _Result], count: int, n_jobs: int | None = None
) -> list[_Result]:
    """``work`` on each index up to ``count``, a few at a time. The first one's error is raised."""

@final
class Ranking:
    """A table's ranks. A learner that takes them must get the same problem."""

    def __new__(cls, problem: _Problem, n_jobs: int | None = None) -> Ranking: ...
    def row_keys(self, features: list[int], n_jobs: int | None = None) -> NDArray[np.uint64]:
        """A hash of each row's ranks, given the columns' numbers in the model."""

    def stretches(
        self,
        columns: list[int],
        y: NDArray[np.float64],
        classes: int | None,
        n_jobs: int | None = None,
    ) -> list[tuple[NDArray[np.int8], float] | None]:
        """For each column of times, each row's stretch or -1, and how alike close rows are."""

    def surprisals(self, width: int, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Each row's -log2 of the product of the frequencies of its cells."""

class _Bootstrap(TypedDict):
    # How many rows each tree draws, and whether it first sets some aside whatever their weight.
    rows: int
    reserves: bool
    # Whether the classes of each tree's draws get the same total weight.
    balanced: bool
    groups: NDArray[np.uint32] | None
    chooses_node_size: bool

def fit_forest(
    problem: _Problem,
    ranking: Ranking,
    seeds: Sequence[int],
    bootstrap: _Bootstrap | None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> tuple[list[Tree], NDArray[np.uint32] | None, int | None]:
    """A tree for each seed, the order of the rows that an `Urn` needs, and any chosen node size.

    This uses up the ``ranking``.
    """

@final
class Urn:
    """Repeats the draws of `fit_forest`, given the order that it returned."""

    def __new__(
        cls,
        order: NDArray[np.uint32],
        rows: int,
        weights: NDArray[np.float64] | None,
        groups: NDArray[np.uint32] | None,
    ) -> Urn: ...
    def counts(self, rows: int, reserves: bool, seed: int) -> NDArray[np.uint32]:
        """How often the tree of this seed drew each row."""

def grow_folds(
    problem: _Problem,
    ranking: Ranking,
    leaf_sizes: list[int],
    folds: Sequence[tuple[NDArray[np.uint32] | None, NDArray[np.uint32]]],
    n_jobs: int | None = None,
    progress: Progress = None,
) -> list[Tree]:
    """An unpruned tree for each least leaf size and, within that, for each fold.

    A fold is its training rows (None for all but the held-out ones) and its held-out rows.
    """

# A table, its targets and weights, the rows to score, and each of the table's rows' group.
_HeldOut: TypeAlias = tuple[
    _Table, _Targets, NDArray[np.float64] | None, NDArray[np.uint32], NDArray[np.uint32] | None
]

def score_subtrees(
    whole: Tree,
    trees: Sequence[Tree],
    held_out: Sequence[_HeldOut],
    scoring: str,
    shrinkages: Sequence[float],
    n_jobs: int | None = None,
) -> dict[str, NDArray[Any]]:
    """The table of ``cv_results_``, from each fold's tree and held-out rows."""

def training_losses(
    whole: Tree,
    training: _HeldOut,
    scoring: str,
    alphas: NDArray[np.float64],
    shrinkages: NDArray[np.float64],
    n_jobs: int | None = None,
) -> NDArray[np.float64]:
    """The loss on its own rows of the tree pruned at each alpha, and shrunken."""

def move_thresholds(
    tree: Tree,
    rows: _HeldOut,
    limits: tuple[str, int],
    movable: NDArray[np.bool_],
    pick: Callable[[int, float, float], float],
    n_jobs: int | None = None,
) -> list[float]:
    """Each node's threshold, as ``pick`` chooses it from the range that the rows allow.

    ``limits`` are the scoring and the least rows in a leaf.
    """

def split_table(
    problem: _Problem,
    ranking: Ranking,
    inquiry: tuple[Tree, NDArray[np.bool_], int, int, NDArray[np.uint32] | None],
    n_jobs: int | None = None,
) -> list[dict[str, Any]]:
    """The core's ``Standing`` of each examined split and of its rivals.

    ``inquiry`` has the tree, the nodes to examine, the resamples, the rivals, and any groups.
    """

def split_gains(
    problem: _Problem,
) -> list[tuple[float, float, float, list[int] | None, bool, int, float]]:
    """Every cut that the root tries in a table of one column.

    Each is (threshold, value below, value above, left level codes, missing go left, rows on the
    left, drop in impurity). The first three are NaN for a category, and +inf for present against
    missing.
    """

def fit_shard(
    problem: _Problem,
    features: Sequence[int],
    n_features: int,
    all_gather: Callable[[bytes], list[bytes]],
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Tree:
    """Grow the whole tree while holding only the columns ``features`` (rising) of ``n_features``.

    Every shard gets the same rows, targets and parameters, and returns the same tree. Twice per
    level (per split, under ``max_leaf_nodes``), each calls ``all_gather`` with its message and
    needs every shard's message of that round back, its own included, in any order. Messages
    depend on the data alone, so a shard that is rebuilt catches up on the recorded replies.
    """

@final
class Calendar:
    """The local time of a date or datetime column. An unknown zone is a ``ValueError``."""

    def __new__(cls, column: Column) -> Self: ...
    @property
    def fixed_offset(self) -> int | None:
        """The seconds by which the local time is ahead of UTC, if they never change."""

    def meaningful_parts(self, times: NDArray[np.float64]) -> list[Part]: ...
    def columns(self, times: NDArray[np.float64]) -> list[NDArray[np.float32]]:
        """The values of each part in the column's ``calendar``."""

@disjoint_base
class Fitted:
    """What a `Tree` and a `Forest` have in common."""

    def __eq__(self, other: object, /) -> bool: ...
    @property
    def criterion(self) -> str: ...
    @property
    def weighted(self) -> bool: ...
    @property
    def shrinkage(self) -> float: ...
    @property
    def costs(self) -> list[float] | None: ...
    @property
    def training_rows(self) -> int:
        """The distinct rows that a tree, or a forest's first tree, was grown on."""

    def tested_columns(self) -> NDArray[np.bool_]: ...
    def with_shrinkage(self, shrinkage: float) -> Self: ...
    def with_costs(self, costs: Sequence[float] | None) -> Self: ...
    @property
    def node_count(self) -> int: ...
    def apply(self, table: _Table, n_jobs: int | None = None) -> NDArray[np.int64]:
        """Rows by trees of leaves, flat."""

    def predict_classes(self, table: _Table, n_jobs: int | None = None) -> NDArray[np.int64]:
        """Rows by outputs of class codes, flat."""

    def predict_values(self, table: _Table, n_jobs: int | None = None) -> NDArray[np.float64]:
        """Rows by outputs of numbers, or by all outputs' classes of probabilities, flat."""

    def decision_path(
        self, table: _Table, n_jobs: int | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.int64]]:
        """CSR's ``data``, ``indices`` and ``indptr``."""

    def shap_values(
        self, table: _Table, sources: list[int], n_jobs: int | None = None
    ) -> NDArray[np.float64]:
        """Rows by columns by a row of ``predict_values``, flat. The table's last columns are
        parts of those at ``sources``, which get their credit.
        """

    def partial_dependence(self, grid: _Table, features: Sequence[int]) -> NDArray[np.float64]:
        """Rows of the ``grid`` by a row of ``predict_values``, flat."""

    def expected_value(self) -> NDArray[np.float64]: ...
    def feature_importances(self) -> NDArray[np.float64]: ...

@final
class Tree(Fitted):
    """A fitted tree over encoded tables. ``Tree(data)`` reads the tree of a model file."""

    def __new__(cls, data: bytes) -> Tree: ...
    @property
    def n_features(self) -> int: ...
    @property
    def n_outputs(self) -> int: ...
    @property
    def n_classes(self) -> list[int] | None: ...
    def path(self, row: Sequence[float]) -> list[int]:
        """The nodes that one encoded row passes, root first."""

    @property
    def n_leaves(self) -> int: ...
    @property
    def depth(self) -> int: ...
    def node_arrays(self) -> dict[str, NDArray[Any]]: ...
    def node_levels(self) -> list[tuple[int, list[int], list[int]]]: ...
    def node_values(self, only: int | None = None) -> NDArray[np.float64]: ...
    def training_values(self, only: int | None = None) -> NDArray[np.float64]:
        """Each class's training weight, or a regression's numbers before shrinkage, flat."""

    def class_counts(self, only: int | None = None) -> NDArray[np.float64] | None: ...
    def predicted_classes(self) -> tuple[NDArray[np.int64], NDArray[np.float64]]: ...
    def collapse_alphas(self) -> NDArray[np.float64]: ...
    def pruning_path(self, distinct: bool) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def squared_shares(self) -> NDArray[np.float64] | None:
        """Each node's sum of squared sample weights, as shares of the root's weight, if kept."""

    def rate_variances(self) -> NDArray[np.float64] | None:
        """The sandwich variance of each node's rate, in a Poisson tree of one output."""

    def chi_squares(self) -> NDArray[np.float64]:
        """Each node's gain, as a multiple of what chance gives one split; 0 in a leaf."""

    def with_split_penalty(self, penalty: float) -> Tree: ...
    def with_charges_of(self, earlier: Tree) -> Tree:
        """With the penalties and given splits of the tree whose `structure` it was fitted to."""

    def structure(self, thresholds: Sequence[float]) -> list[_Given]:
        """The tree's splits, with these thresholds for its nodes."""

    def with_restored(
        self, rows: Sequence[tuple[list[float], float, list[float], list[float]]]
    ) -> Tree:
        """Each row is its cells, its weight, the targets that were grown on, and its true ones."""

    def prune(self, ccp_alpha: float) -> Tree: ...
    def prune_to_leaves(self, n_leaves: int) -> Tree:
        """The largest tree on the pruning path with at most that many leaves."""

    def best_subtree(self, n_leaves: int, by_error: bool) -> Tree: ...
    def simplify(self) -> Tree: ...

@final
class Forest(Fitted):
    """Trees of the same columns, outputs, shrinkage and costs."""

    def __new__(cls, trees: Sequence[Tree]) -> Forest: ...
    @property
    def trees(self) -> list[Tree]: ...
    @property
    def n_trees(self) -> int: ...
    def out_of_bag_values(
        self, table: _Table, in_bag: NDArray[np.uint8], n_jobs: int | None = None
    ) -> NDArray[np.float64]:
        """``in_bag`` is trees by rows, flat. A row that every tree drew gets NaN."""

    def permutation_importances(
        self,
        table: _Table,
        outcomes: tuple[NDArray[np.float64], NDArray[np.float64] | None],
        sources: list[int],
        in_bag: NDArray[np.uint8],
        seed: int,
        n_jobs: int | None = None,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each column's mean and standard error. ``targets`` holds numbers or class codes."""

@final
class RowPredictor:
    """One row at a time. ``fallback`` is the module that handles unusual rows and cells."""

    def __new__(
        cls,
        model: Fitted,
        schema: Schema,
        labels: list[list[Any]],
        used: list[bool],
        fallback: object,
    ) -> RowPredictor: ...
    def encode(self, row: object, /) -> list[float]: ...
    def predict(self, row: object, /) -> Any: ...
    def predict_proba(self, row: object, /) -> Any: ...

BINARY_SIGNATURE: bytes
# The category penalty charges nothing for so many levels, with missing values as one.
FREE_LEVELS: int
HAS_FRACTION: int
HAS_MISSING: int
HAS_WIDE: int
MAX_FILE_BYTES: int

def encode_model(model: Fitted, schema: Schema | None, for_pickle: bool = False) -> bytes:
    """The bytes of a model file: binary for a forest or a pickle, and otherwise JSON."""

def decode_model(data: bytes) -> tuple[Tree | Forest, Schema | None]: ...
