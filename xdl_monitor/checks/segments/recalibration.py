"""Corrects the predictions for whatever is wrong with all of them, which is no segment's fault.

Each correction has few parameters, so that it cannot take up much of a segment's own gap.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from xdl_monitor.data.sample import Floats

# A forest gives probabilities of 0, which are not to be taken at their word.
_FLOOR, _FLOOR_PER_SHARE = 0.01, 0.1
_PRIOR_ROWS = 1.0


def recalibrated_chances(predicted: Floats, observed: Floats, weights: Floats) -> Floats:
    """Return the probabilities after fitting a temperature, and an offset for each class."""
    shares = np.average(observed, axis=0, weights=weights)
    logs = np.log(predicted + np.clip(_FLOOR_PER_SHARE * shares, 1e-6, _FLOOR))
    weights = (weights / weights.mean())[:, None]
    unchanged = np.r_[1.0, np.zeros(len(shares))]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        fitted = log_softmax(parameters[0] * logs + parameters[1:], axis=1)
        excess = weights * (np.exp(fitted) - observed)
        moved = parameters - unchanged
        value = _PRIOR_ROWS * (moved @ moved) / 2 - (weights * observed * fitted).sum()
        return float(value), np.r_[(excess * logs).sum(), excess.sum(axis=0)] + _PRIOR_ROWS * moved

    best = minimize(loss, unchanged, jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x
    return np.asarray(softmax(best[0] * logs + best[1:], axis=1))


def fitted_line(x: Floats, y: Floats, weights: Floats) -> tuple[float, float]:
    """Return the intercept and slope of the weighted least-squares line."""
    centre, level = np.average(x, weights=weights), np.average(y, weights=weights)
    spread = weights @ (x - centre) ** 2
    is_flat = spread <= 1e-12 * weights.sum() * centre**2
    slope = 0.0 if is_flat else weights @ ((x - centre) * y) / spread
    return float(level - slope * centre), float(slope)
