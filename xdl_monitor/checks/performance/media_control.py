"""A control for a classifier of texts or images: a ridge regression on their words or pixels.

It predicts each row of the reference without that row's outcome, so it has memorised nothing. It
is far too weak to say what loss is usual. But if it does worse today, the rows have really changed.
"""

import math
import re
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from xdl_monitor.checks.performance.predictions import CHANCE_AUC, Predictions
from xdl_monitor.checks.shared.light_model import ridge_on_terms
from xdl_monitor.data.sample import Ints
from xdl_monitor.perturbation.vectors import SupportsVectors

_MAX_ROWS_FITTED = 1000
# A control is frailer than a network, so a harmless change of source may cost it a little.
_MAX_LEAD_KEPT = 0.8
_ONE_SIDED_99 = 2.33


def has_control_fallen(reference: Predictions, today: Predictions) -> bool:
    """Return whether the control has certainly lost much of its AUC's lead over chance."""
    if reference.auc is None:
        return False
    count = len(reference.outcomes)
    fitted = np.linspace(0, count - 1, min(count, _MAX_ROWS_FITTED)).astype(int)
    if (terms := _terms(reference, fitted, today)) is None:
        return False
    predicted = ridge_on_terms(terms, reference.observed[fitted], reference.weights[fitted])
    left_out = np.zeros_like(reference.observed)
    left_out[fitted] = predicted[: len(fitted)]
    before = reference.auc_of(left_out, among=np.isin(np.arange(count), fitted))
    after = today.auc_of(predicted[len(fitted) :])
    if before is None or after is None:
        return False
    then, now = reference.estimate(before), today.estimate(after)
    is_certain = then.value - now.value > _ONE_SIDED_99 * math.hypot(then.error, now.error)
    return is_certain and now.value - CHANCE_AUC < _MAX_LEAD_KEPT * (then.value - CHANCE_AUC)


def _terms(reference: Predictions, fitted: Ints, today: Predictions) -> Any:
    """Return a row of numbers for each fitted row and then each of today's, or None."""
    space = reference.cohort.space
    parts = [
        (space, np.flatnonzero(reference.is_known)[fitted]),
        (today.cohort.space, np.flatnonzero(today.is_known)),
    ]
    if space.text(0):
        texts = [text.text for one, rows in parts for row in rows if (text := one.text(row))]
        words = TfidfVectorizer(analyzer=_words, sublinear_tf=True)
        return words.fit(texts[: len(fitted)]).transform(texts)
    if not isinstance(space, SupportsVectors):
        return None
    encode = space.vectors().encode
    return np.vstack([encode(one.inputs)[rows] for one, rows in parts])


def _words(text: str) -> list[str]:
    # The first keeps the vocabulary from being empty.
    return ["", *re.findall(r"\w+", text.lower())]
