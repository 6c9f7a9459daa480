"""An oracle that reads an attribute from a text's words.

It is quick to fit, so it is never stored, and the store holds no list of the traffic's words.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax

from xdl_monitor.checks.confounding.text.lexicon import Lexicon
from xdl_monitor.data.sample import Floats, Inputs, Ints, Mask
from xdl_monitor.explainers.xgem.oracle import Panel
from xdl_monitor.explainers.xgem.oracle_training import calibrate
from xdl_monitor.explainers.xgem.population import Population

_FOLDS = 5
# A group may show faintly in very many words, or in a few telling ones. The held-out loss decides.
_MIN_Z_SCORES = 0.0, 2.0, 3.5
# Fewer words must do better than this share of a guess's loss. Otherwise an oracle that has nothing
# to read would end with no words, and give every text the same answer.
_MAX_LOSS_OF_FEW_WORDS = 0.98
_INVERSE_PENALTY = 0.05


def fit_panel(lexicon: Lexicon, population: Population, clusters: Ints) -> Panel:
    """Fit a calibrated logistic regression for each fold, to the other folds' balanced rows."""
    is_known, all_folds = population.groups >= 0, population.fold_keys % _FOLDS
    rows, chances = np.flatnonzero(is_known), population.sampling_weights(is_known)
    bags, groups, folds = lexicon.bags[rows], population.groups[rows], all_folds[rows]
    is_member = groups[:, None] == np.arange(groups.max() + 1)
    by_fold = [
        _fits(bags[kept], is_member[kept], chances[kept], clusters[rows[kept]])
        for kept in (np.flatnonzero(folds != fold) for fold in range(_FOLDS))
    ]
    candidates, losses = np.stack(by_fold, axis=1), []
    for candidate in candidates:
        held_out = _logits(candidate, bags)[np.arange(len(rows)), folds]
        candidate *= (factor := calibrate(held_out, groups, chances))
        losses.append(-chances @ log_softmax(factor * held_out, axis=1)[is_member])
    shares = chances @ is_member
    losses[0] = min(losses[0], -_MAX_LOSS_OF_FEW_WORDS * shares @ np.log(shares))
    weights = candidates[np.argmin(losses)]

    def read_all(inputs: Inputs) -> Floats:
        bags = lexicon.bags_of(lexicon.sides.join(inputs))
        return np.asarray(softmax(_logits(weights, bags), axis=2))

    return Panel(read_all, all_folds)


def _fits(bags: csr_array, is_member: Mask, chances: Floats, clusters: Ints) -> Floats:
    """Return weights by minimum z-score, word and group. The last word is the intercept."""
    from sklearn.linear_model import LogisticRegression

    z_scores = _z_scores(bags, is_member, chances / chances.sum(), clusters)
    fits = np.zeros((len(_MIN_Z_SCORES), bags.shape[1] + 1, is_member.shape[1]))
    row_weights = chances / chances.sum() * len(np.unique(clusters))
    for weights, least in zip(fits, _MIN_Z_SCORES, strict=True):
        words = np.flatnonzero(z_scores > least)
        if not len(words) or not is_member.any(axis=0).all():
            continue
        # Scaling a word by its evidence lightens its penalty.
        scales = np.sqrt(z_scores[words])
        model = LogisticRegression(C=_INVERSE_PENALTY, tol=1e-3, max_iter=1000)
        model.fit(bags[:, words].multiply(scales), is_member.argmax(axis=1), row_weights)
        fitted = np.vstack([scales[:, None] * model.coef_.T, model.intercept_])
        weights[[*words, -1], -fitted.shape[1] :] = fitted  # two groups have only one column
    return fits


def _z_scores(bags: csr_array, is_member: Mask, chances: Floats, clusters: Ints) -> Floats:
    """Return how surely each word goes with some group, or against it."""
    absences = np.maximum(1 - chances @ bags, 1 / len(chances))
    z_scores = np.zeros(bags.shape[1])
    for residuals in ((is_member - chances @ is_member) * chances[:, None]).T:
        by_cluster = csr_array((residuals, (clusters, np.arange(len(clusters))))) @ bags
        errors = np.sqrt(by_cluster.power(2).sum(axis=0) * absences)
        z_scores = np.maximum(z_scores, np.abs(by_cluster.sum(axis=0)) / np.maximum(errors, 1e-12))
    return z_scores


def _logits(weights: Floats, bags: csr_array) -> Floats:
    """Return logits by text, fold and group."""
    return np.stack([bags @ fit[:-1] + fit[-1] for fit in weights], axis=1)
