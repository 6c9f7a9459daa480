"""Allows for a model of texts or images that has learnt the reference by heart.

Such a model can fit any rows, and no quick control can match it. So the question is how large a
fall that could explain, and whether anything else shows the fall to be real.
"""

import math

import numpy as np

from xdl_monitor.checks.performance.media_control import has_control_fallen
from xdl_monitor.checks.performance.optimism import claimed_loss, loss_on_new_rows
from xdl_monitor.checks.performance.predictions import CHANCE_AUC, Predictions
from xdl_monitor.checks.performance.rare_words import is_held_out
from xdl_monitor.stats.metrics import auc

# A network that does just as it claims on its training images can have this many times the loss.
_HIDDEN_GAP = 3.0
_NEARLY_PERFECT, _WORST_LOSS = 0.1, 1.0
_SAME_CLAIM, _ONE_SIDED_95 = 0.02, 1.645
_FAR_FEWER_WORDS = 0.75
# A trait that tells two samples apart this well has moved by about a standard deviation.
_TELLING_AUC = 0.75
_USELESS_AUC = 0.55


def loss_if_memorised(reference: Predictions, today: Predictions) -> float | None:
    """Return a high estimate of the loss on new rows, or None if the reference's own will do.

    The claim on new rows lies about midway, on a log scale, between the loss on training rows and
    that on new ones. A model of words is surer of its training texts, so today's claim is used. A
    network is surer of its training images only once it has nearly all of them right.
    """
    if not reference.classes or _looks_different(reference, today):
        return loss_on_new_rows(reference)
    loss, claim = reference.loss.value, claimed_loss(reference).value
    if not loss:
        return _WORST_LOSS
    if not claim:  # it gives only decisions
        return min(_HIDDEN_GAP * loss, _WORST_LOSS)
    gap = 1.0 if _is_text(reference) else _HIDDEN_GAP * (claim / loss) ** 2
    if _is_text(reference) or loss < _NEARLY_PERFECT * reference.constant_loss.value:
        # A few rows that it failed to learn make up most of such a loss, so the claim may be lower.
        gap = max(gap, (claimed_loss(today).value / min(loss, claim)) ** 2)
    return min(gap * loss, _WORST_LOSS) if gap > 1 else None


def is_real_fall(reference: Predictions, today: Predictions) -> bool:
    """Return whether there is a sign of a fall that training on the reference would not give."""
    return (
        (today.auc is not None and today.auc.value < _USELESS_AUC)
        or (_is_text(today) and (_is_as_sure(reference, today) or _lost_words(reference, today)))
        or has_control_fallen(reference, today)
        or is_held_out(reference, today)
    )


def _is_text(rows: Predictions) -> bool:
    return rows.cohort.space.text(0) is not None


def _is_as_sure(reference: Predictions, today: Predictions) -> bool:
    """Return whether a classifier is certainly as sure of today's texts as of the reference's.

    A model of thousands of words is surer of the texts that it learnt from. So if it is not, it
    beats its claim on the reference only because it is timid, as a regularised one is everywhere.
    """
    if not reference.classes:
        return False
    then, now = (rows.estimate(claimed_loss(rows)) for rows in (reference, today))
    most = now.value + _ONE_SIDED_95 * math.hypot(then.error, now.error)
    return most < (1 + _SAME_CLAIM) * then.value


def _lost_words(reference: Predictions, today: Predictions) -> bool:
    """Return whether today's texts are so much shorter that any model would do worse on them."""
    spaces = reference.cohort.space, today.cohort.space
    then, now = (np.median([s.parts(row) for row in range(len(s.scores))]) for s in spaces)
    return bool(now < _FAR_FEWER_WORDS * then)


def _looks_different(reference: Predictions, today: Predictions) -> bool:
    """Return whether today's images are plainly darker, blurrier or otherwise unlike before."""
    if _is_text(reference):
        return False
    then, now = reference.cohort.traits, today.cohort.traits
    is_today = np.repeat([0.0, 1.0], [len(rows.is_known) for rows in (reference, today)])
    of_pixels = (then.keys() & now) - today.cohort.sample.of_files.keys()
    traits = (np.concatenate([then[name].cells(), now[name].cells()]) for name in of_pixels)
    leads = (abs(auc(trait, is_today, 1 - is_today).value - CHANCE_AUC) for trait in traits)
    return any(lead >= _TELLING_AUC - CHANCE_AUC for lead in leads)
