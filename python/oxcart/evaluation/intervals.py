"""95% confidence intervals of a share, a mean and a rate. They are NaN where the rows give none."""

from typing import NamedTuple

import numpy as np

from oxcart.evaluation.sums import Floats

_LEVEL = 0.975
Z = 1.959963984540054
# A node's dispersion is drawn toward that of all the leaves, as if that were so many of its events.
_POOLED_EVENTS = 5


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


class Scatter(NamedTuple):
    """Some nodes' events, and the squared distances of their rows' events from those expected."""

    events: Floats
    squares: Floats
    effective_rows: Floats

    @property
    def by_chance(self) -> Floats:
        """The squares that Poisson counts would give. The fitted rate absorbs one row's."""
        return np.where(self.events > 0, self.events * (1 - 1 / self.effective_rows).clip(0), 0)


@np.errstate(all="ignore")
def dispersions(nodes: Scatter, leaves: Scatter, whole: bool) -> Floats:
    """How many times Poisson's variance the ``nodes``' events have, with a margin for doubt.

    Few events say little of this, so the estimate leans on that of all the ``leaves``. ``whole``
    numbers of events are never taken to vary less than Poisson's.
    """
    from scipy.special import stdtrit

    least, has_scatter = float(whole), leaves.by_chance > 0
    pooled = leaves.squares[has_scatter].sum() / leaves.by_chance.sum()

    def freedom(of: Scatter) -> Floats:
        return np.where(
            of.by_chance > 0, np.fmin(of.effective_rows - 1, of.events / max(pooled, least)), 0
        )

    own, lent = freedom(nodes), min(freedom(leaves).sum(), _POOLED_EVENTS)
    weighed = np.where(own > 0, own * nodes.squares / nodes.by_chance, 0) + lent * pooled
    doubt = np.square(stdtrit(np.maximum(own + lent, 1), _LEVEL) / Z)
    found: Floats = least + (weighed / (own + lent) - least) * doubt
    return np.fmax(found, 1) if whole else found


@np.errstate(all="ignore")
def rate_interval(rate: Floats, exposure: Floats, dispersion: Floats) -> tuple[Floats, Floats]:
    """Garwood's exact interval for a Poisson rate, as if ``dispersion`` events came as one."""
    from scipy.special import gammaincinv

    unit = dispersion / exposure
    low = np.where(rate == 0, 0, gammaincinv(rate / unit, 1 - _LEVEL))
    ends = low * unit, gammaincinv(rate / unit + 1, _LEVEL) * unit
    return np.where(unit == 0, rate, ends[0]), np.where(unit == 0, rate, ends[1])
