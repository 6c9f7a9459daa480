"""Measures how each feature goes with the others. This needs no outcomes."""

import math

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.checks.shortcut.effects import effect_of
from xdl_monitor.data.sample import Floats
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Estimate, Profile

_MAX_PREDICTORS = 50
_ROWS_PER_PREDICTOR = 10
_ROUNDING = 1e-9
# Keeps a fit stable where two features have the same effect.
_RIDGE = 1e-6


def agreement_profile(context: Context, cohort: Cohort) -> Profile:
    """Return each feature's `effect_size`, `agreement` and `predictability` in the cohort.

    Agreement is the slope of its standardised main effect on the scores that the other features
    give. Unlike a correlation, that stays put when only the classes' shares change. Predictability
    is the adjusted R² of its main effect on the other features' main effects.
    """
    if not cohort.space.has_levels or cohort.independent_rows < MIN_ROWS:
        return {}
    # In a table, a word's effect is part of its column's, so the two would seem to agree.
    columns = [feature for feature in context.features if cohort.space.column(feature) is not None]
    profile: Profile = {}
    directions: dict[int, Floats] = {}
    for feature in columns or context.features:
        effect, name = effect_of(cohort, feature), context.name(feature)
        profile[name] = {"effect_size": Estimate(effect.size)}
        others = cohort.reliance.averaged_scores(feature)
        if min(effect.size, np.linalg.norm(others.std(axis=0))) > _ROUNDING * np.abs(others).max():
            profile[name]["agreement"] = _slope(cohort, effect.main / effect.size, others)
            directions[feature] = _leading_direction(effect.main)
    for feature, predictability in _predictabilities(directions, cohort.space).items():
        profile[context.name(feature)]["predictability"] = predictability
    return profile


def _slope(cohort: Cohort, effect: Floats, scores: Floats) -> Estimate:
    scores = scores - scores.mean(axis=0)
    variation = float((scores**2).sum())
    slope = float((effect * scores).sum()) / variation
    influence = ((effect - slope * scores) * scores).sum(axis=1) / variation
    return Estimate(slope, cohort.error(influence))


def _leading_direction(main: Floats) -> Floats:
    """Reduce an effect on several classes to its first principal component."""
    if main.shape[1] > len(main):  # the rows' products give the same, and are then fewer
        variances, components = np.linalg.eigh(main @ main.T)
        return np.asarray(np.sqrt(variances[-1]) * components[:, -1])
    return np.asarray(main @ np.linalg.eigh(main.T @ main)[1][:, -1])


def _predictabilities(effects: dict[int, Floats], space: Space) -> dict[int, Estimate]:
    """Return each effect's adjusted R² on the largest others. Its error is for unrelated ones."""
    if len(effects) < 2:
        return dict.fromkeys(effects, Estimate(0.0))
    columns = np.column_stack(list(effects.values()))
    rows, correlations = len(columns), np.asarray(np.corrcoef(columns, rowvar=False))
    largest = np.argsort(-columns.var(axis=0), kind="stable")
    limit, estimates = min(_MAX_PREDICTORS, rows // _ROWS_PER_PREDICTOR), {}
    features = list(effects)
    # A concept and its words would predict each other, whatever became of them.
    largest = largest[[space.about(features[index]) != "concept" for index in largest]]
    for index, feature in enumerate(features):
        own = [feature, *space.members(feature)]
        others = largest[~np.isin(np.take(features, largest), own)][:limit]
        among = correlations[np.ix_(others, others)] + _RIDGE * np.eye(len(others))
        slopes = np.linalg.solve(among, correlations[others, index])
        explained = correlations[index, others] @ slopes
        adjusted = 1 - (1 - float(explained)) * (rows - 1) / (rows - 1 - len(others))
        estimates[feature] = Estimate(adjusted, math.sqrt(2 * len(others)) / rows)
    return estimates
