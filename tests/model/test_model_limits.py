"""The limits of docs/limits.md. No input here takes the memory that its shape suggests."""

import numpy as np
import pytest
from model_tables import chain_over_columns, classifier, regressor
from scipy import sparse

import oxcart
from oxcart import _core


@pytest.mark.parametrize("shape", [(2**31, 1), (2, 2**31)])
@pytest.mark.parametrize("make", [sparse.coo_array, lambda shape: np.broadcast_to(0.0, shape)])
def test_too_many_rows_or_columns(make, shape):
    with pytest.raises(ValueError, match="2147483647"):
        regressor(make(shape), np.broadcast_to(0.0, shape[0]))


def test_too_many_classes():
    targets = np.zeros((1, 2), dtype=np.uint32), [2**30, 2**30]
    with pytest.raises(ValueError, match="2147483647 classes"):
        _core.fit((np.zeros((1, 1)), targets, None, {"criterion": "gini"}))


def test_classes_padded_past_the_limit():
    model = classifier([[0], [1], [2]], ["a", "b", "c"])
    targets = (model.schema.targets[0]._replace(dtype="<U99999999"),)
    with pytest.raises(ValueError, match="limit of 1073741824 bytes"):
        oxcart.Model(model.tree, model.schema._replace(targets=targets))


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(2**33 + 1)
    with pytest.raises(ValueError, match="limited to 8589934592 bytes"):
        oxcart.load(tmp_path / "huge.json")


def test_too_many_columns_on_a_path_for_shap_values():
    with pytest.raises(ValueError, match="limited to 4096"):
        chain_over_columns(4_097).shap_values(np.zeros((1, 4_097)))
