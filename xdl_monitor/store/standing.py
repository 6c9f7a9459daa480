"""Follows the findings that may stand for as long as the model does: those about fairness.

A gap between groups is told once, and a person decides on it. It is then measured again every
night, so any rule that chance can trip will trip. Here a gap is worse only if it exceeds what the
windows since the decision show. A check need do nothing but give its measures an interval and a
threshold. All of them that are about the finding's subject are followed, whichever heads it.
"""

from collections.abc import Iterable
from typing import Self

from xdl_monitor.results import AuditResult, Estimate, Finding, Measure, Record, plain_measures
from xdl_monitor.results.causes import attributes_of
from xdl_monitor.store.seen_rows import SeenRows
from xdl_monitor.store.severity import MIN_GROWTH, standard_error

_KINDS = ("disparity", "proxy", "confounding")
_WINDOWS_IN_LEVEL = 4
_LATEST_WINDOWS_KEPT = 12
_ALPHA = 0.01
_CLEAR_MARGINS = 1.5
"""A rise of this many times the margin for chance needs no second window to confirm it."""
_CEILINGS = {"gap_part": "own_gap"}
"""A measure of one pair of groups, which may be another pair tonight, and its most for any pair."""

Values = dict[str, Estimate]
"""One window's measures, by `_key`."""


class Reading(Record):
    """What one audit measured, and in which rows."""

    rows: SeenRows
    values: Values

    def repeats(self, other: Self) -> bool:
        """Return whether only the clock differs, which dates the rows of a log without times."""
        same_time = self.rows.model_copy(update={"until": other.rows.until})
        return self.rows.since is None and (same_time, self.values) == (other.rows, other.values)


class GapWindows(Record):
    """The windows that a standing finding is compared with.

    Attributes
    ----------
    ordinary, counted
        Windows that do not overlap, from when it opened or was last decided on, and the rows of the
        last of them.
    latest
        The latest audit, which a person's decision would be about.
    suspect, suspected
        A window that looked worse and awaits another, and the measures that did so.
    """

    ordinary: tuple[Values, ...]
    counted: SeenRows
    latest: Reading
    suspect: Reading | None = None
    suspected: tuple[str, ...] = ()

    @classmethod
    def starting_with(cls, reading: Reading) -> Self:
        return cls(ordinary=(reading.values,), counted=reading.rows, latest=reading)

    def after(self, reading: Reading, flagged: Iterable[Measure]) -> tuple[Self, Measure | None]:
        """Add an audit. Also return one of its `flagged` measures, if that has surely worsened."""
        reading = self.latest if reading.repeats(self.latest) else reading
        windows, rises = self.model_copy(update={"latest": reading}), self.rises(flagged)
        suspect = self.suspect
        is_second = suspect is not None and reading.rows.are_newer_than(suspect.rows)
        for measure, rise in rises:
            if rise >= _CLEAR_MARGINS or (is_second and _key(measure) in self.suspected):
                return windows, measure
        if suspect and not is_second:
            return windows, None
        if suspect:  # it did not last, so it shows how far an ordinary window can stray
            windows = windows._with_ordinary(suspect).model_copy(update={"suspect": None})
        if not rises:
            return windows._with_ordinary(reading), None
        suspected = tuple(_key(measure) for measure, _ in rises)
        return windows.model_copy(update={"suspect": reading, "suspected": suspected}), None

    def rises(self, flagged: Iterable[Measure]) -> list[tuple[Measure, float]]:
        """Return the measures that are worse beyond chance, with how many margins, worst first."""
        measures = list(flagged)
        alpha = _ALPHA / max(1, len(measures))
        rises = [(m, min(self._rise(view, alpha) for view in self._views(m))) for m in measures]
        return sorted((pair for pair in rises if pair[1] >= 1), key=lambda pair: -pair[1])

    def describe(self, measure: Measure, state: str) -> str:
        """Say how a measure has worsened since the finding was put in this state."""
        name, now = measure.name, measure.value or 0
        opening = f"For {measure.qualifier}, it" if measure.qualifier else "It"
        if not (past := self._past(measure)[:_WINDOWS_IN_LEVEL]):
            found = plain_measures.level(name, now)
            return f"{opening} stands at {found}, which had not been measured when it was {state}."
        old = plain_measures.level(name, sum(estimate.value for estimate in past) / len(past))
        new = plain_measures.figure(name, now)
        return f"{opening} stood at {old} when it was {state}, and is now at {new}."

    def _views(self, measure: Measure) -> list[Measure]:
        """Return a measure under each name whose past it must exceed to be worse."""
        ceiling = measure.model_copy(update={"name": _CEILINGS.get(measure.name)})
        return [measure, ceiling] if ceiling.name and self._past(ceiling) else [measure]

    def _rise(self, measure: Measure, alpha: float) -> float:
        """Return how much worse a flagged measure is, in margins for chance."""
        # This loads SciPy, which the commands that only read the store do without.
        from xdl_monitor.stats.yardstick import Scatter, Yardstick, mean_of

        assert measure.value is not None
        assert measure.threshold is not None
        if not (past := self._past(measure)):
            # Nobody has decided on this measure. But a group may merely have another name tonight,
            # or just enough rows.
            return 0 if measure.qualifier else 1
        early = past[:_WINDOWS_IN_LEVEL]
        level, scatter = mean_of(early), Scatter.over_time(past, range(len(past)))
        yardstick = Yardstick(level, len(early), [scatter], "", is_reference=False)
        change, (_, high) = yardstick.change(_estimate(measure), alpha)
        margin = max(high - change, MIN_GROWTH * abs(level.value - measure.threshold), 1e-9)
        # A flagged measure lies on the bad side of its threshold.
        return (change if measure.value > measure.threshold else -change) / margin

    def _past(self, measure: Measure) -> list[Estimate]:
        return [values[_key(measure)] for values in self.ordinary if _key(measure) in values]

    def _with_ordinary(self, reading: Reading) -> Self:
        if not reading.values or not reading.rows.are_newer_than(self.counted):
            return self
        windows = (*self.ordinary, reading.values)
        kept = windows[:_WINDOWS_IN_LEVEL] + windows[_WINDOWS_IN_LEVEL:][-_LATEST_WINDOWS_KEPT:]
        return self.model_copy(update={"ordinary": kept, "counted": reading.rows})


def is_standing(finding: Finding) -> bool:
    return finding.kind in _KINDS


def overlap(one: Finding, other: Finding) -> bool:
    """Return whether one check raised both, on an attribute and on an intersection with it."""
    is_alike = one.id != other.id and one.kind == other.kind and one.about == other.about
    return is_alike and is_standing(one) and _is_related(one, other.subject)


def read(finding: Finding, result: AuditResult, rows: SeenRows) -> Reading:
    """Return an audit's measures of the finding's subject, and of those that overlap it."""
    return Reading(rows=rows, values={_key(m): _estimate(m) for m in _measures(finding, result)})


def flagged_measures(finding: Finding, result: AuditResult) -> list[Measure]:
    """Return an audit's flagged measures of the finding's own subject."""
    measures = _measures(finding, result)
    return [m for m in measures if m.subject == finding.subject and m.verdict == "flagged"]


def _measures(finding: Finding, result: AuditResult) -> list[Measure]:
    def is_followed(measure: Measure) -> bool:
        if measure.subject == finding.subject:
            return finding.qualifier in (None, measure.qualifier)
        return measure.qualifier is None and _is_related(finding, measure.subject)

    measures = (m for check in result.checks if check.name == finding.kind for m in check.measures)
    return [m for m in measures if None not in (m.value, m.threshold) and is_followed(m)]


def _is_related(finding: Finding, subject: str) -> bool:
    own, other = attributes_of(finding.subject), attributes_of(subject)
    return finding.about == "attribute" and (own <= other or other <= own)


def _key(measure: Measure) -> str:
    return "\t".join([measure.name, measure.subject, measure.qualifier or ""])


def _estimate(measure: Measure) -> Estimate:
    return Estimate(measure.value or 0, standard_error(measure))
