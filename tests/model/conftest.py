import numpy as np
import pytest
from model_tables import mixed_frame

import oxcart


@pytest.fixture(scope="session")
def mixed():
    """A three-class model that splits on every kind of column, and its training frame."""
    frame = mixed_frame(300)
    labels = np.random.default_rng(1).choice(["ash", "elm", "oak"], len(frame))
    model = oxcart.DecisionTreeClassifier().fit(frame, labels).model_
    assert (model.feature_importances > 0).all()
    return model, frame
