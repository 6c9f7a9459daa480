"""Measures what averaging misses about retraining, on a small forest that is really retrained.

Averaging over stand-ins smooths away a model's fitting noise, and retraining puts it back. A fully
grown forest gets back more than it had if few columns remain, as it then memorises near-duplicates.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.performance.predictions import Predictions
from xdl_monitor.checks.shared.light_model import TREE_THREADS
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.data.sample import Column, Floats, Inputs, Mask
from xdl_monitor.impact.trial import MAX_LEARNED_ROWS, Trial, partners
from xdl_monitor.models.model import take
from xdl_monitor.models.outputs.task import MANY_CLASSES

_TREES, _MAX_COLUMNS_PER_SPLIT = 40, 10
_USUAL_VOTERS, _MAX_VOTERS = 100, 1000
_SCORES_COUNTED, _VOTE_TOLERANCE, _MIN_WHOLE_VOTES = 500, 1e-5, 0.25
# The rest are tuned against real retraining: see docs/impact.md.
_ROUGHNESS_KEPT, _ROUGHNESS_KEPT_BY_VOTES = 0.25, 3.0
_DOUBT_OF_NOISE, _DOUBT_OF_VOTES = 0.3, 0.015


class Noise(NamedTuple):
    """The loss that fitting would add to averaged scores, and its standard error."""

    loss: float
    doubt: float


def fitting_noise(trial: Trial, chances: Floats, sound: Cohort, rng: np.random.Generator) -> Noise:
    """Return the forest's miss, as far as the served model is rough enough to share it."""
    voters = count_voters(trial.rows.scores) if trial.rows.classes else None
    least_doubt = _DOUBT_OF_VOTES * trial.rows.loss.value if voters else 0.0
    if trial.is_additive or not trial.other_columns():
        return Noise(0.0, least_doubt)
    has_outcomes = np.count_nonzero(~np.isnan(sound.outcomes)) >= MIN_ROWS
    taught = Predictions(sound) if has_outcomes else trial.rows
    miss = _rehearse(trial, chances, taught, voters or _USUAL_VOTERS, rng)
    most = _roughness(trial) * (_ROUGHNESS_KEPT_BY_VOTES if voters else _ROUGHNESS_KEPT)
    # A forest also gains from having fewer columns to draw splits from, which others do not.
    loss = min(max(miss, -most if voters else 0.0), most)
    return Noise(loss, math.hypot(_DOUBT_OF_NOISE * loss, least_doubt))


def count_voters(probabilities: Floats) -> int | None:
    """Return the number of trees, if probabilities are shares of votes, as in a fully grown forest.

    Rows that its training could not tell apart split a tree's vote, so not every share is whole.
    """
    split = probabilities[np.abs(probabilities - 0.5) < 0.5 - 0.5 / _MAX_VOTERS][:_SCORES_COUNTED]
    if len(split) < MIN_ROWS:
        return None
    counts = np.arange(2, _MAX_VOTERS + 1)[:, None]
    is_whole = np.abs(split - np.round(split * counts) / counts) < _VOTE_TOLERANCE
    shares = is_whole.mean(axis=1)
    if shares.max() < _MIN_WHOLE_VOTES:
        return None
    # A multiple of the number fits as well, and a divisor about half as well.
    return int(counts[shares > 0.75 * shares.max()].min())


def _roughness(trial: Trial) -> float:
    """Return how much the stand-ins' effects differ from row to row, as a loss."""
    effects = (scores - trial.averaged for scores in trial.scores)
    losses = [trial.rows.losses(trial.rows.centred(effect)) for effect in effects]
    return trial.rows.mean(trial.shares @ np.array(losses)).value


def _rehearse(
    trial: Trial, chances: Floats, taught: Predictions, trees: int, rng: np.random.Generator
) -> float:
    """Return a forest's loss when retrained without the features, less that when averaged."""
    rows, first = trial.rows, slice(MAX_LEARNED_ROWS)
    learned, judged = (
        take(some.cohort.space.inputs, np.flatnonzero(some.is_known)[first])
        for some in (taught, rows)
    )
    targets, observed, chances = taught.observed[first], rows.observed[first], chances[first]
    if targets.shape[1] > MANY_CLASSES:
        # Random signs keep squared errors on average, and a tree's cost grows with its outputs.
        signs = rng.choice([-1, 1], (targets.shape[1], MANY_CLASSES)) / math.sqrt(MANY_CLASSES)
        targets, observed = targets @ signs, observed @ signs
    removed = [name for name in judged if name in trial.names]
    kept = partners({name: learned[name] for name in trial.other_columns()}, targets)
    filled = [stand_in.put_into(judged) for stand_in in trial.removal.stand_ins]
    learned_ranks, ranks = np.split(_ranks([learned, *filled], kept + removed), [len(targets)])
    shape = len(chances), targets.shape[1]

    def predictions(columns: int, weights: Floats, seed: int, asked: Floats) -> Floats:
        """Grow a tree on the first columns, splitting as a classifier or regressor usually does."""
        tried = min(math.isqrt(columns) if rows.classes else columns, _MAX_COLUMNS_PER_SPLIT)
        tree = DecisionTreeRegressor(max_features=tried, random_state=seed)
        tree.fit(learned_ranks[:, :columns], targets, weights, check_input=False)
        return np.asarray(tree.predict(asked[:, :columns], check_input=False)).reshape(-1, *shape)

    def errors_of_pair(weights: Floats, seed: int, other_seed: int) -> tuple[Mask | bool, Floats]:
        """Return the rows on which a pair of trees has a say, and its errors there."""
        (retrained,) = predictions(len(kept), weights, seed, ranks[: len(chances)])
        each = predictions(ranks.shape[1], weights, other_seed, ranks)
        # A tree has no say on the rows that it learned from.
        has_say = weights[:, None] == 0 if taught.cohort is rows.cohort else True
        averaged = np.einsum("rs,src->rc", chances, each)
        return has_say, (np.stack([retrained, averaged]) - observed) * has_say

    ids, clusters = np.unique(taught.cohort.clusters[taught.is_known][first], return_inverse=True)
    votes, sums, squares = np.zeros((len(chances), 1)), np.zeros((2, *shape)), np.zeros((2, *shape))
    with ThreadPoolExecutor(TREE_THREADS) as threads:
        pairs = []
        for _ in range(_TREES):
            drawn = np.bincount(rng.integers(len(ids), size=len(ids)), minlength=len(ids))
            seeds = int(rng.integers(2**31)), int(rng.integers(2**31))
            weights = drawn[clusters] * taught.weights[first]
            pairs.append(threads.submit(errors_of_pair, weights, *seeds))
        for has_say, errors in (pair.result() for pair in pairs):
            votes, sums, squares = votes + has_say, sums + errors, squares + errors**2

    after, before = _forest_losses(votes, sums, squares, trees)
    miss = np.average(after - before, weights=rows.weights[first])
    return float(miss) / (2 if rows.classes else 1)


def _forest_losses(votes: Floats, sums: Floats, squares: Floats, trees: int) -> Floats:
    """Return each row's squared error under so many trees, from the errors of a few of them."""
    votes = np.maximum(votes, 2)  # it takes two, and very few rows have fewer
    # Products of different trees' errors give the loss of endless trees, and squares that of one.
    endless = (sums**2 - squares) / (votes * (votes - 1))
    return np.asarray((endless + (squares / votes - endless) / trees).sum(axis=-1))


def _ranks(parts: Sequence[Inputs], names: Sequence[str]) -> Floats:
    """Stack the parts' rows, with each value replaced by its rank among them all.

    They are in single precision, which is what a tree takes unchecked.
    """
    columns = [Column.concatenate([part[name] for part in parts]) for name in names]
    return np.column_stack([column.codes for column in columns]).astype(np.float32)
