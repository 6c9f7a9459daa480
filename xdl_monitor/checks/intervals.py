"""Confidence intervals, and the verdicts that follow from them."""

import numpy as np
from scipy.special import betaincinv

from xdl_monitor.results import Floats, Verdict


def share_interval(shares: Floats, alpha: float) -> tuple[float, float]:
    """An interval for the mean of values between 0 and 1, that misses it with chance `alpha`.

    This is Korn and Graubard's: Clopper and Pearson's exact interval, at the number of all-or-none
    rows that would be as informative as these.
    """
    mean, variance = float(np.clip(shares.mean(), 0, 1)), float(shares.var())
    rows = len(shares) * (mean * (1 - mean) / variance if variance > 1e-12 else 1)
    hits = mean * rows
    lower = betaincinv(hits, rows - hits + 1, alpha / 2) if mean > 0 else 0
    upper = betaincinv(hits + 1, rows - hits, 1 - alpha / 2) if mean < 1 else 1
    return float(lower), float(upper)


def verdict_above(interval: tuple[float, float], threshold: float) -> Verdict:
    """Flagged when the whole interval is above the threshold, and passed when none of it is."""
    if interval[0] > threshold:
        return "flagged"
    return "passed" if interval[1] <= threshold else "inconclusive"
