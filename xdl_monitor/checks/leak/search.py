"""Runs each test of the leak check on the rows with outcomes, and gathers the clues."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from xdl_monitor.checks.context import Context
from xdl_monitor.checks.leak.cases import Cases, Clue
from xdl_monitor.checks.leak.copied_classes import find_copied_classes
from xdl_monitor.checks.leak.copied_values import find_copied_values
from xdl_monitor.checks.leak.dominance import Dominance, word_rank_fit
from xdl_monitor.checks.leak.pictures import beyond_the_subject
from xdl_monitor.checks.leak.telling_values import certain_share, telling_category, telling_presence
from xdl_monitor.checks.shared.seasons import seasonal_features
from xdl_monitor.checks.shared.verdicts import as_inconclusive
from xdl_monitor.results import SEVERITIES

_PLENTY_OF_OUTCOMES = 1000
_FROM_WEAKEST = ("inconclusive", "passed", "flagged")


@dataclass(frozen=True)
class Search:
    """A search for leaks among the features that the policy leaves open.

    Attributes
    ----------
    samples
        The reference's cases, and then the traffic's, of those that have enough.
    answered
        The features that the policy says are known in time, or only later.
    """

    context: Context
    samples: Sequence[Cases]
    answered: Collection[int]
    max_certain_share: float
    max_rank_fit: float

    @cached_property
    def questioned(self) -> set[int]:
        """The features that have an open finding of this check."""
        context = self.context
        return {f for f in context.features if context.name(f) in context.history.questioned}

    @cached_property
    def main_sample(self) -> Cases:
        """The reference if it is large enough, since it gives the same answer every night."""
        return max(self.samples, key=lambda cases: min(len(cases), _PLENTY_OF_OUTCOMES))

    def clues(self) -> list[Clue]:
        """Return the clues about unanswered features, those that make the best finding first."""
        found = [clue for cases in self.samples for clue in self._copies(cases)]
        for cases in self.samples:
            found += [self._if_enough_days(clue, cases) for clue in self._telling_values(cases)]
        flagged = {f for clue in found if clue.measure.verdict == "flagged" for f in clue.features}
        found += [self._if_enough_days(clue, self.main_sample) for clue in self._dominant(flagged)]
        strongest: dict[tuple[str, str], Clue] = {}
        for clue in filter(None, map(self._unanswered_part, found)):
            key = clue.measure.name, clue.measure.subject
            strongest[key] = max(strongest.get(key, clue), clue, key=_strength)
        return list(strongest.values())

    def _is_relied_on(self, feature: int) -> bool:
        # A leaked column is often blank in the traffic, so only the reference shows its effect.
        traffic, reference = self.context.traffic, self.context.reference
        if traffic.relies_on(feature) or self._is_saturated:
            return True
        return feature in self._columns and reference is not None and reference.relies_on(feature)

    @cached_property
    def _is_saturated(self) -> bool:
        """Whether the model is so sure of one class that its reliance cannot be seen."""
        traffic = self.context.traffic
        return traffic.is_one_sided and not any(map(traffic.relies_on, self.context.features))

    @cached_property
    def _columns(self) -> list[int]:
        return [f for f in self.context.features if self.context.space.column(f) is not None]

    @cached_property
    def _suspects(self) -> list[int]:
        features = self.context.features
        return [f for f in features if f not in self.answered and self._is_relied_on(f)]

    def _copies(self, cases: Cases) -> list[Clue]:
        find = find_copied_classes if cases.classes else find_copied_values
        return find(cases, self._columns, self.context.alpha / len(self.context.features))

    def _telling_values(self, cases: Cases) -> list[Clue]:
        alpha = self.context.alpha / max(1, len(self._suspects))
        columns = [feature for feature in self._suspects if feature in self._columns]
        if not cases.classes:
            words = [feature for feature in self._suspects if feature not in columns]
            fits = [word_rank_fit(cases, word, self.max_rank_fit, alpha) for word in words]
            return beyond_the_subject(cases, fits)
        clues = [
            test(cases, feature, self.context.alpha, is_open=feature in self.questioned)
            for test in (telling_presence, telling_category)
            for feature in columns
        ]
        shares = [certain_share(cases, f, self.max_certain_share, alpha) for f in self._suspects]
        return [*filter(None, clues), *beyond_the_subject(cases, shares)]

    def _dominant(self, flagged: Collection[int]) -> list[Clue]:
        if not self._columns:
            return []
        strength = self.context.traffic.reliance.strength
        columns = sorted(self._columns, key=strength, reverse=True)
        dominance = Dominance(self.main_sample, columns, self.questioned, self.max_rank_fit)
        return dominance.clues(self._is_relied_on, self.answered, flagged)

    def _if_enough_days(self, clue: Clue, cases: Cases) -> Clue:
        """Leave a question unsettled if it rests on a few days' weather, or the like.

        Each week would otherwise ask about whichever such column happened to fit it.
        """
        if clue.severity != "info" or clue.measure.verdict != "flagged":
            return clue
        if clue.features[0] in seasonal_features(clue.features[:1], cases.cohort, None):
            return replace(clue, measure=as_inconclusive(clue.measure))
        return clue

    def _unanswered_part(self, clue: Clue) -> Clue | None:
        """Drop the features that the policy answers for, and the clue if no suspect is left."""
        features = tuple(feature for feature in clue.features if feature not in self.answered)
        if not any(feature in self._suspects for feature in features):
            return None
        measure = clue.measure.model_copy(update={"subject": self.context.name(features[0])})
        return replace(clue, measure=measure, features=features)


def _strength(clue: Clue) -> tuple[int, int]:
    return _FROM_WEAKEST.index(clue.measure.verdict), SEVERITIES.index(clue.severity)
