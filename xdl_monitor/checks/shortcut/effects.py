"""Isolates a feature's main effect: what its value alone does to the model's margins.

The rest of what a feature does to a row depends on the row's other values. In a flexible model that
is mostly fitting noise, which no outcome follows, so it must not count against the feature.
"""

from dataclasses import dataclass

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.shared.concepts import member_effects
from xdl_monitor.data.sample import Floats, Ints
from xdl_monitor.results import Estimate
from xdl_monitor.stats.intervals import by_cluster

# A forest's 0 means "seldom", not "never". So each class gets this share of its mean probability.
_SMOOTHING = 0.02


@dataclass(frozen=True)
class Effect:
    """One feature's part in a cohort's margins. Each array has a column for each class.

    Attributes
    ----------
    main
        The mean contribution of the other rows with the same level of the feature, centred. For a
        concept, it is the sum of the own effects of its words in the row.
    rest
        The margins, less the main effect.
    levels
        How many separate effects the model had to learn for the feature.
    """

    main: Floats
    rest: Floats
    levels: int

    @property
    def size(self) -> float:
        """The standard deviation of the main effect."""
        return float(np.sqrt(self.main.var(axis=0).sum()))


def effect_of(cohort: Cohort, feature: int) -> Effect:
    """Return the feature's effect. If it has no levels, all that it does is main."""
    space = cohort.space
    margins = _smoothed_margins(cohort, space.scores)
    contribution = margins - _smoothed_margins(cohort, cohort.reliance.averaged_scores(feature))
    main, levels = contribution - contribution.mean(axis=0), 2
    if space.members(feature):
        has_word, own = member_effects(space, feature, contribution)
        main, levels = (fitted := has_word @ own) - fitted.mean(axis=0), 1 + len(own)
    elif space.has_levels:
        main, levels = _mean_of_others(main, space.levels(feature))
    return Effect(main, margins - main, levels)


def has_kept_its_size(now: Estimate, then: Estimate) -> bool:
    """Return whether an effect is at least half as large as it was, so its feature still varies."""
    return 2 * now.value >= then.value


def _smoothed_margins(cohort: Cohort, scores: Floats) -> Floats:
    model = cohort.space.model
    if model.output_spec.classes:
        scores = scores + _SMOOTHING * cohort.space.scores.mean(axis=0)
    return model.task.margins(scores)


def _mean_of_others(values: Floats, levels: Ints) -> tuple[Floats, int]:
    """Return the centred means of the other rows of each row's level, and count shared levels."""
    sizes = np.bincount(levels)
    others = np.maximum(sizes[levels] - 1, 1)[:, None]
    means = (by_cluster(values, levels)[levels] - values) / others
    return means - means.mean(axis=0), max(2, int((sizes > 1).sum()))
