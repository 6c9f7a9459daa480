"""Predicts the scores of a model retrained without some features, by asking today's model.

A retrained model learns what today's would say on average, given the rest of the row. So a row's
scores are averaged over the stand-ins, each weighted by how likely the other columns make it. That
lets a correlated column take over, as it would in training.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.checks.shared.light_model import (
    as_probabilities,
    forest_predictions,
    ridge_predictions,
)
from xdl_monitor.data.sample import Column, Floats, Inputs
from xdl_monitor.impact.removal import Removal
from xdl_monitor.models.model import take

MAX_SOUND_ROWS = 2000
_TREES = 30
_MAX_PARTNERS = 30
_ADDITIVE_TOLERANCE = 1e-3
# The rest are tuned against real retraining: see docs/impact.md.
_NOISE_KEPT = 0.4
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
        The loss that this noise would add.
    doubt
        The standard error of its loss that comes from not really training it.
    """

    scores: Floats
    noise: float
    doubt: float


@dataclass(frozen=True)
class Trial:
    """The rows with outcomes, and their scores under each of the `removal`'s stand-ins."""

    rows: Predictions
    names: Sequence[str]
    removal: Removal
    scores: Floats

    @classmethod
    def of(cls, rows: Predictions, names: Sequence[str], removal: Removal) -> "Trial":
        inputs = take(rows.cohort.space.inputs, rows.is_known)
        return cls(rows, names, removal, np.stack(list(removal.each_score(inputs))))

    @property
    def averaged(self) -> Floats:
        weights = [stand_in.weight for stand_in in self.removal.stand_ins]
        return np.tensordot(weights, self.scores, 1)

    @property
    def is_additive(self) -> bool:
        """Whether a stand-in moves every row's margins alike, as in a linear model."""
        first, last = map(self.rows.cohort.space.model.task.margins, self.scores[[0, -1]])
        moves = last - first
        spread = np.median(np.abs(moves - np.median(moves, axis=0)))
        return bool(spread <= _ADDITIVE_TOLERANCE * np.median(np.abs(moves)))

    def loss(self, scores: Floats) -> float:
        return self.rows.mean(self.rows.losses(scores - self.rows.observed)).value

    def other_columns(self) -> Inputs:
        inputs = take(self.rows.cohort.space.inputs, self.rows.is_known)
        return {name: column for name, column in inputs.items() if name not in self.names}


def from_sound_rows(trial: Trial, sound: Cohort, rng: np.random.Generator) -> Retrained:
    """Learn from the cohort that the stand-ins came from how the features go with the others."""
    rows, stand_ins = trial.rows, trial.removal.stand_ins
    is_own = sound is rows.cohort
    learned = np.flatnonzero(rows.is_known) if is_own else np.arange(len(sound.sample))
    learned = learned[:MAX_SOUND_ROWS]
    shares = np.array([stand_in.weight for stand_in in stand_ins])
    likes = np.column_stack([stand_in.rows[learned] for stand_in in stand_ins]).astype(float)
    likes[~likes.any(axis=1)] = shares  # a rare category is like none of them

    others = trial.other_columns()
    before = take(sound.space.inputs, learned)
    columns = [
        others[name] if is_own else Column.concatenate([before[name], others[name]])
        for name in _partners({name: before[name] for name in others}, likes)
    ]
    chances: Floats = np.tile(shares, (len(rows.weights) + (0 if is_own else len(learned)), 1))
    if columns and len(stand_ins) > 1:
        chances = _chances(columns, likes, sound.weights[learned], trial.is_additive, rng)
    scores = np.einsum("rs,src->rc", chances[-len(rows.weights) :], trial.scores)

    noise = 0.0
    if not is_own and not trial.is_additive:
        noise = _fitting_noise(trial, sound, chances[: len(learned)])
    takeover = trial.loss(trial.averaged) - trial.loss(scores)
    doubt = np.hypot(_DOUBT_OF_TAKEOVER * takeover, _NOISE_KEPT * noise)
    return Retrained(scores, _NOISE_KEPT * noise, float(doubt))


def from_outcomes(trial: Trial) -> Retrained:
    """Learn from outcomes what the other columns would take over, where no rows are sound."""
    rows, averaged = trial.rows, trial.averaged
    residuals, others = rows.observed - averaged, trial.other_columns()
    if not others:
        return Retrained(averaged, 0.0, 0.0)
    columns = [others[name] for name in _partners(others, residuals)]
    refitted = averaged + ridge_predictions(columns, residuals, rows.weights)
    refitted = as_probabilities(refitted) if rows.classes else refitted
    gain = trial.loss(averaged) - trial.loss(refitted)
    # A slight gain over a flexible model only undoes its overfitting, which retraining would not.
    is_real = gain > (0 if trial.is_additive else _MIN_REFIT_GAIN * trial.loss(averaged))
    return Retrained(refitted if is_real else averaged, 0.0, _DOUBT_OF_REFIT * max(0.0, gain))


def _chances(
    columns: Sequence[Column],
    likes: Floats,
    weights: Floats,
    is_additive: bool,
    rng: np.random.Generator,
) -> Floats:
    """Return each row's chance of being like each stand-in, given its other columns."""
    linear = ridge_predictions(columns, likes, weights)
    rest = forest_predictions(columns, likes - linear[: len(likes)], weights, _TREES, rng)
    # A linear model could use only part of what a forest finds.
    return as_probabilities(linear + (rest / 2 if is_additive else rest))


def _fitting_noise(trial: Trial, sound: Cohort, chances: Floats) -> float:
    """Return the loss that comes from noise in the features' effect, on the reference's first rows.

    Averaging removes that noise, but retraining would put some of it into other features. It shows
    as the part of the effect that goes with the model's errors.
    """
    rows = np.flatnonzero(~np.isnan(sound.outcomes[: len(chances)]))
    if not len(rows):
        return 0.0
    each = np.stack(list(trial.removal.each_score(take(sound.space.inputs, rows))))
    scores = sound.space.scores[rows]
    effects = scores - np.einsum("rs,src->rc", chances[rows], each)
    errors = scores - trial.rows.as_columns(sound.outcomes[rows])
    products = (effects * errors).sum(axis=1) / (2 if trial.rows.classes else 1)
    return max(0.0, float(np.average(products, weights=sound.weights[rows])))


def _partners(columns: Inputs, targets: Floats) -> list[str]:
    """Return all the names or, of very many, those whose codes go most with the targets."""
    centred = targets - targets.mean(axis=0)

    def tie(name: str) -> float:
        codes = columns[name].codes
        return float(np.linalg.norm(codes @ centred) / (codes.std() or 1))

    return sorted(columns, key=tie, reverse=True)[:_MAX_PARTNERS]
