"""A structure that went through JSON sends every row where its model does."""

import json

import numpy as np
import pytest
from export_engines import regressor
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from test_export_properties import SORTS, models_and_rows


@pytest.mark.filterwarnings("ignore:In column .* never saw")
@settings(suppress_health_check=[HealthCheck.too_slow])
@given(drawn=models_and_rows(list(SORTS)), data=st.data())
def test_every_kind_of_column_keeps_its_splits(drawn, data):
    model, rows = drawn
    structure = json.loads(json.dumps(model.structure()))
    categories = [bool(it.levels) or it.kind == "category" for it in model.schema.columns]
    y = np.random.default_rng(data.draw(st.integers(0, 9))).normal(size=60)
    again = regressor(rows[:60], y, structure=structure, categorical_features=categories)
    # Pruning numbers the nodes as a structure does.
    assert_array_equal(again.apply(rows), model.prune(ccp_alpha=0).apply(rows))
    assert again.structure() == structure
