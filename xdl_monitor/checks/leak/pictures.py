"""Decides which parts of images that give a class away go beyond what a picture's subject does.

A mark is laid over the picture, so it has no right to. A region or a colour may just show the
subject, on an easy task.
"""

from collections.abc import Sequence
from dataclasses import replace

from xdl_monitor.checks.leak.cases import Cases, Clue
from xdl_monitor.perturbation.capabilities import SupportsMarks
from xdl_monitor.stats.folds import explained_share

_MIN_EXPLAINED = 0.8
_MAX_EXPLAINED_ELSEWHERE = 0.25
# Something that is no larger than a region touches at most this many.
_MAX_REGIONS_TOUCHED = 4


def beyond_the_subject(cases: Cases, clues: Sequence[Clue]) -> list[Clue]:
    """Keep the clues on marks. Failing those, keep one on the region or colour that tells most."""
    space = cases.space
    if not isinstance(space, SupportsMarks):
        return list(clues)
    marks = [clue for clue in clues if space.is_mark(clue.features[0])]
    others = [c for c in clues if c not in marks and c.measure.verdict == "flagged"]
    if not others or any(clue.measure.verdict == "flagged" for clue in marks):
        return marks
    fits = [
        explained_share(cases.levels(feature), cases.observed, cases.clusters)[0]
        for feature in range(len(space.features))
    ]
    regions = sorted(fit for feature, fit in enumerate(fits) if space.about(feature) == "region")
    is_local = regions[-1 - _MAX_REGIONS_TOUCHED] <= _MAX_EXPLAINED_ELSEWHERE
    sort = "region" if is_local and regions[-1] >= _MIN_EXPLAINED else "appearance"
    telling = [
        clue
        for clue in others
        if space.about(clue.features[0]) == sort and fits[clue.features[0]] >= _MIN_EXPLAINED
    ]
    if not telling:
        return marks
    # Rounded, so that two sides of one cause do not take turns from night to night.
    best = max(telling, key=lambda clue: round(fits[clue.features[0]], 1))
    return [*marks, replace(best, severity="warning" if sort == "region" else "info")]
