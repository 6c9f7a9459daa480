"""Predicts the scores of a model retrained without some features, by asking today's model.

A retrained model learns what today's would say on average, given the rest of the row. So a row's
scores are averaged over the stand-ins, each weighted by how likely the other columns make it. That
lets a correlated column take over, as it would in training.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.shared.light_model import (
    as_probabilities,
    forest_predictions,
    ridge_predictions,
)
from xdl_monitor.data.sample import Column, Floats
from xdl_monitor.impact.rehearsal import fitting_noise
from xdl_monitor.impact.trial import MAX_LEARNED_ROWS, Trial, partners
from xdl_monitor.models.model import take

_TREES = 30
# The rest are tuned against real retraining: see docs/impact.md.
_MIN_REFIT_GAIN = 0.05
_DOUBT_OF_TAKEOVER, _DOUBT_OF_REFIT = 0.1, 0.5


@dataclass(frozen=True)
class Retrained:
    """What is expected of the retrained model on the rows with outcomes.

    Attributes
    ----------
    scores
        Its scores, without the noise that fitting adds.
    noise
        The loss that this noise would add, less any that fitting would win back.
    doubt
        The standard error of its loss that comes from not really training it.
    """

    scores: Floats
    noise: float
    doubt: float


def from_sound_rows(trial: Trial, sound: Cohort, rng: np.random.Generator) -> Retrained:
    """Learn from the cohort that the stand-ins came from how the features go with the others."""
    rows, stand_ins = trial.rows, trial.removal.stand_ins
    is_own = sound is rows.cohort
    learned = np.flatnonzero(rows.is_known) if is_own else np.arange(len(sound.sample))
    learned = learned[:MAX_LEARNED_ROWS]
    likes = np.column_stack([stand_in.rows[learned] for stand_in in stand_ins]).astype(float)
    likes[~likes.any(axis=1)] = trial.shares  # a rare category is like none of them

    others = trial.other_columns()
    before = take(sound.space.inputs, learned)
    columns = [
        others[name] if is_own else Column.concatenate([before[name], others[name]])
        for name in partners({name: before[name] for name in others}, likes)
    ]
    chances: Floats = np.tile(trial.shares, (len(rows.weights), 1))
    if columns and len(stand_ins) > 1:
        weights = sound.weights[learned]
        chances = as_probabilities(taken_over(columns, likes, weights, trial.is_additive, rng))
    chances = chances[-len(rows.weights) :]
    scores = np.einsum("rs,src->rc", chances, trial.scores)

    noise = fitting_noise(trial, chances, sound, rng)
    takeover = trial.loss(trial.averaged) - trial.loss(scores)
    return Retrained(scores, noise.loss, math.hypot(_DOUBT_OF_TAKEOVER * takeover, noise.doubt))


def from_outcomes(trial: Trial, rng: np.random.Generator) -> Retrained:
    """Learn from outcomes what the other columns would take over, where no rows are sound."""
    rows, averaged = trial.rows, trial.averaged
    residuals, others = rows.observed - averaged, trial.other_columns()
    if not others:
        return Retrained(averaged, 0.0, 0.0)
    columns = [others[name] for name in partners(others, residuals)]
    refitted: Floats = averaged + ridge_predictions(columns, residuals, rows.weights)
    refitted = as_probabilities(refitted) if rows.classes else refitted
    gain = trial.loss(averaged) - trial.loss(refitted)
    # A slight gain over a flexible model only undoes its overfitting, which retraining would not.
    is_real = gain > (0 if trial.is_additive else _MIN_REFIT_GAIN * trial.loss(averaged))
    noise = fitting_noise(trial, np.tile(trial.shares, (len(averaged), 1)), rows.cohort, rng)
    doubt = math.hypot(_DOUBT_OF_REFIT * max(0.0, gain), noise.doubt)
    # What the rehearsal gains by dropping a broken column, the served model never lost.
    return Retrained(refitted if is_real else averaged, max(0.0, noise.loss), doubt)


def taken_over(
    columns: Sequence[Column],
    targets: Floats,
    weights: Floats,
    is_additive: bool,
    rng: np.random.Generator,
) -> Floats:
    """Return what a model like today's would make of the first rows' targets, from the columns."""
    linear = ridge_predictions(columns, targets, weights)
    rest = forest_predictions(columns, targets - linear[: len(targets)], weights, _TREES, rng)
    # A linear model could use only part of what a forest finds.
    return linear + (rest / 2 if is_additive else rest)
