"""The same exact tree on a Dask cluster, for tables that outgrow one machine."""

from importlib.util import find_spec

if find_spec("distributed") is None:
    raise ImportError(
        "Fitting on a cluster needs Dask: pip install 'dask[array,dataframe,distributed]'"
    )

from oxcart.dask.fitting import fit
from oxcart.dask.prediction import predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]
