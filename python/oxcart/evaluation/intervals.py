"""95% confidence intervals of a share and of a mean. They are NaN where the rows give none."""

import numpy as np

from oxcart.evaluation.sums import Floats

_LEVEL = 0.975
Z = 1.959963984540054


@np.errstate(all="ignore")
def share_interval(share: Floats, n_rows: Floats) -> tuple[Floats, Floats]:
    """Wilson's score interval, which stays sound for few rows and for a share of 0 or 1."""
    extra = Z**2 / n_rows
    centre = (share + extra / 2) / (1 + extra)
    reach = np.sqrt(extra * share * (1 - share) + extra**2 / 4) / (1 + extra)
    # Rounding must not leave the share itself outside.
    return (centre - reach).clip(0, share), (centre + reach).clip(share, 1)


@np.errstate(all="ignore")
def mean_interval(mean: Floats, variance: Floats, n_rows: Floats) -> tuple[Floats, Floats]:
    """Student's t interval. ``variance`` is the rows' mean squared distance from ``mean``."""
    from scipy.special import stdtrit

    freedom = np.where(n_rows >= 2 - 1e-9, n_rows - 1, np.nan)
    reach = stdtrit(freedom, _LEVEL) * np.sqrt(variance.clip(0) / freedom)
    return mean - reach, mean + reach
