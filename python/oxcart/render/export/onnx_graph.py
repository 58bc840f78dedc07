"""An ONNX graph under construction."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxcart._core import __version__
from oxcart.schema.types import Scalar

try:
    from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
except ModuleNotFoundError as error:
    raise ImportError("The export to ONNX needs onnx: pip install onnx") from error

# A protocol buffer holds 2 GiB, and the metadata and the lists of inputs need their share.
MAX_BYTES = 2_000_000_000
_ML_DOMAIN = "ai.onnx.ml"
_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")


class Graph:
    """Each method adds to the graph, and returns the name of the value that it added."""

    def __init__(self, input_names: Iterable[str]) -> None:
        self._taken = set(input_names)
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []
        self._constants: list[TensorProto] = []
        self._nodes: list[NodeProto] = []
        self._size = 0

    def input(self, name: str, dtype: np.dtype[Any], row_shape: Sequence[int] = ()) -> str:
        self._inputs.append(_batch(name, dtype, row_shape))
        return name

    def constant(self, values: NDArray[Any]) -> str:
        self._make_room([values])
        name = self._fresh(f"constant_{len(self._constants)}")
        self._constants.append(numpy_helper.from_array(values, name))
        return name

    def apply(self, operator: str, *operands: str, name: str = "", **attributes: Any) -> str:
        name = self._fresh(name or f"{operator}_{len(self._nodes)}")
        self._make_room([name, name, *operands, *attributes.values()])
        attributes = {
            key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for key, value in attributes.items()
        }
        domain = _ML_DOMAIN if operator in _ML_OPERATORS else None
        outputs = [name, self._fresh(f"{name}_counts")] if operator == "StringSplit" else [name]
        self._nodes.append(
            helper.make_node(operator, operands, outputs, name, None, domain, **attributes)
        )
        return name

    def axis(self, axis: int) -> str:
        return self.constant(np.array([axis], dtype=np.int64))

    def look_up(self, table: NDArray[Any], indices: str) -> str:
        """One row of ``table`` for each index."""
        return self.apply("Gather", self.constant(table), indices)

    def output(
        self, name: str, value: str, dtype: np.dtype[Any], row_shape: Sequence[int] = ()
    ) -> None:
        self._outputs.append(_batch(self.apply("Identity", value, name=name), dtype, row_shape))

    def finish(self, metadata: dict[str, str]) -> ModelProto:
        model = helper.make_model(
            helper.make_graph(self._nodes, "tree", self._inputs, self._outputs, self._constants),
            # ONNX Runtime before 1.23 misroutes rows at a set of levels. This version stops it.
            ir_version=11,
            # The oldest that have a TreeEnsemble in doubles.
            opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(_ML_DOMAIN, 5)],
            producer_name="oxcart",
            producer_version=__version__,
        )
        helper.set_model_props(model, metadata)
        return model

    def _make_room(self, contents: Iterable[Any]) -> None:
        self._size += sum(map(_most_bytes, contents))
        if self._size > MAX_BYTES:
            raise ValueError(
                f"The nodes, leaves and sets of levels need over {MAX_BYTES:,} bytes, which is the "
                "limit for ONNX. Grow fewer leaves or trees, or use fewer levels."
            )

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def as_tensor(values: Sequence[Scalar], what: str) -> NDArray[Any]:
    """The values in one of ONNX's types, exactly."""
    if all(isinstance(value, str) for value in values):
        return np.array(values, dtype=object)
    tensor = np.array(values)
    if tensor.dtype.kind not in "biuf" or tensor.tolist() != list(values):
        raise ValueError(f"No one type in ONNX holds all of {what}.")
    return tensor


def _most_bytes(value: Any) -> int:
    """A bound on the size in a file of a tensor, a list of indices, a text or a number."""
    if isinstance(value, np.ndarray):
        return sum(map(_most_bytes, value.flat)) if value.dtype == object else value.nbytes
    if isinstance(value, list):
        # Each index has a tag, and then seven of its bits to a byte.
        return len(value) * (2 + int(max(value, default=0)).bit_length() // 7)
    return len(str(value).encode()) + 8


def _batch(name: str, dtype: np.dtype[Any], row_shape: Sequence[int]) -> ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(dtype)
    return helper.make_tensor_value_info(name, element, ["rows", *row_shape])
