"""Gives each finding about a feature its impact, once the checks have run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.performance.predictions import MIN_EVENTS, Predictions
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.data.sample import Floats
from xdl_monitor.impact.advice import BROKEN_KINDS, advice_on, advice_on_gap, with_likely_cause
from xdl_monitor.impact.erasure import erased_scores, gains_of_erasing
from xdl_monitor.impact.gains import best_stopgap, of_retraining
from xdl_monitor.impact.gaps import attribute_named, gap_left, retrained_scores
from xdl_monitor.impact.removal import Removal, decided_otherwise, features_named, names_behind
from xdl_monitor.impact.retraining import from_outcomes, from_sound_rows
from xdl_monitor.impact.trial import Trial
from xdl_monitor.models.backends.endpoints.errors import QueriesSpentError
from xdl_monitor.perturbation.capabilities import SupportsStandIns
from xdl_monitor.results import Finding, GapWithout, GroupGap, Impact
from xdl_monitor.results.checks import with_effects
from xdl_monitor.seeds import stream
from xdl_monitor.stats.intervals import share_interval

# Each trial costs about as much as testing two more features.
_MAX_TRIALS, _MAX_TRIALS_FOR_NOTES = 10, 3
_MAX_GAP_TRIALS = 6
_MAX_SETS_QUERIED = 2
_SELECTIVE = "The figures on errors hold only for the rows that get an outcome."
_NEEDS_OUTCOMES = "It takes {} to tell what retraining would gain."

_Fields = dict[str, Any]


def with_impacts(findings: Sequence[Finding], context: Context) -> list[Finding]:
    """Return the findings with their impacts. Where work is limited, the first are served first."""
    estimator = _Estimator(context, [f for f in with_effects(findings) if f.kind == "proxy"])
    causes = [estimator.completed(with_likely_cause(finding)) for finding in findings]
    return [
        cause.model_copy(update={"effects": tuple(map(estimator.completed, cause.effects))})
        for cause in causes
    ]


@dataclass
class _Estimator:
    context: Context
    proxies: Sequence[Finding]
    _scores_without: dict[frozenset[str], Floats] = field(default_factory=dict)
    _gains: dict[tuple[frozenset[str], bool], _Fields] = field(default_factory=dict)
    _erasures: dict[tuple[bool, frozenset[str]], Floats] = field(default_factory=dict)
    _queried: set[frozenset[str]] = field(default_factory=set)

    def completed(self, finding: Finding) -> Finding:
        impact, remark = finding.impact, ""
        if impact and impact.decisions and impact.decisions == finding.estimate:
            impact = impact.model_copy(update={"decisions_interval": finding.interval})
        space, seed = self.context.space, self.context.settings.seed
        names = names_behind(finding, self.context)
        removal = Removal.of(space, names, seed)
        if removal or self._may_erase(names):
            impact = impact or Impact()
            try:
                # What a broken column changes is measured against its repair, and not its removal.
                if finding.kind != "inputs":
                    impact = impact.model_copy(update=self._decisions(names, removal))
                impact, remark = self._with_gains(finding, impact, removal)
                # Only a column's removal can be rehearsed group by group.
                gap = removal and impact.gap and self._with_removals(finding, impact, impact.gap)
                if gap and gap.without:
                    impact = impact.model_copy(update={"gap": gap})
                    attribute = attribute_named(self.context, str(finding.qualifier))
                    remark = f"{advice_on_gap(gap, attribute)} {self._caveat_on_loss}".rstrip()
            except QueriesSpentError:
                remark = _NEEDS_OUTCOMES.format("a higher budget.queries")
        if impact is None:
            return finding
        impact, advice = self._scaled(finding, impact), f"{finding.advice} {remark}".rstrip()
        return finding.model_copy(update={"impact": impact, "advice": advice})

    def _may_erase(self, names: Sequence[str]) -> bool:
        """Return whether these are parts of texts or images, and if so ration their queries."""
        context, features = self.context, features_named(self.context.space, names)
        if not features or isinstance(context.space, SupportsStandIns):
            return False
        if len(features) == 1 and features[0] in context.features:
            # A word or mark that has gone leaves nothing to erase.
            return context.traffic.reliance.strength(features[0]) > 0
        if len(self._queried) < _MAX_SETS_QUERIED:
            self._queried.add(frozenset(names))
        return frozenset(names) in self._queried

    def _erased(self, cohort: Cohort, names: Sequence[str]) -> Floats:
        if (key := (cohort is self.context.traffic, frozenset(names))) not in self._erasures:
            features = features_named(self.context.space, names)
            self._erasures[key] = erased_scores(cohort, features, self.context.settings.seed)
        return self._erasures[key]

    def _decisions(self, names: Sequence[str], removal: Removal | None) -> _Fields:
        traffic, space = self.context.traffic, self.context.space
        features = features_named(space, names)
        if removal is None:
            scores = self._erased(traffic, names)
        elif len(features) == 1 and traffic.reliance.is_measured(features[0]):
            scores = traffic.reliance.averaged_scores(features[0])
        else:
            self._require_queries(len(removal.stand_ins) * len(space.scores))
            scores = removal.scores(space.inputs)
        changed = decided_otherwise(space.model, space.scores, scores).astype(float)
        interval = share_interval(changed, traffic.clusters, self.context.alpha)
        return {"decisions": float(changed.mean()), "decisions_interval": interval}

    def _scaled(self, finding: Finding, impact: Impact) -> Impact:
        if impact.decisions is None or impact.decisions_in_window is not None:
            return impact
        # A segment's share is of the rows with outcomes, which may be unlike the rest.
        if finding.conditions and self.context.labelled and self.context.labelled.is_selective:
            return impact
        window = self.context.traffic.sample.rows
        rows = window.in_window if finding.measure == "refused_rows" else window.usable
        low, high = impact.decisions_interval or (None, None)
        counts: _Fields = {"decisions_in_window": round(impact.decisions * rows)}
        # A sample of the whole window leaves no doubt about the count.
        if low is not None and high is not None and window.sampled < window.usable:
            counts["decisions_in_window_interval"] = round(low * rows), round(high * rows)
        return impact.model_copy(update=counts)

    def _with_gains(
        self, finding: Finding, impact: Impact, removal: Removal | None
    ) -> tuple[Impact, str]:
        """Add what retraining would change, and return what to tell the reader about that."""
        labelled, rows = self.context.labelled, self._rows
        if labelled is None or rows is None:
            return impact, _NEEDS_OUTCOMES.format("more outcomes" if labelled else "outcomes")
        # Older outcomes would show the feature as it was before the change that was found.
        is_news = finding.kind in ("inputs", "drift") or finding.measure == "agreement"
        if is_news and rows.cohort.sample.window != self.context.traffic.sample.window:
            return impact, _NEEDS_OUTCOMES.format("this window's outcomes")
        names = names_behind(finding, self.context)
        key = frozenset(names), finding.kind in BROKEN_KINDS
        most = _MAX_TRIALS if finding.is_at_least("warning") else _MAX_TRIALS_FOR_NOTES
        if key not in self._gains and len(self._gains) < most and rows.loss.value:
            if removal:
                self._require_queries(len(removal.stand_ins) * len(rows.weights))
                self._gains[key] = self._try(rows, names, is_broken=key[1])
            else:
                erased = self._erased(rows.cohort, names)[rows.is_known]
                self._gains[key] = gains_of_erasing(rows, erased, self.context.alpha)
        impact = impact.model_copy(update=self._gains.get(key, {}))
        advice = advice_on(finding, impact)
        return impact, f"{advice} {_SELECTIVE}" if advice and labelled.is_selective else advice

    def _with_removals(self, finding: Finding, impact: Impact, gap: GroupGap) -> GroupGap:
        """Add the gap without a proxy and, for an attribute's first, without all its proxies."""
        named = (f.subject for f in self.proxies if f.qualifier == finding.qualifier)
        peers = [name for name in named if name in self.context.space.inputs]
        is_first_of_many = len(peers) > 1 and peers[0] == finding.subject
        without = []
        for names in [[finding.subject], peers][: 1 + is_first_of_many]:
            if (scores := self._retrained_on_traffic(names)) is None:
                continue
            gains = self._gains_together(names) if len(names) > 1 else impact.model_dump()
            size, interval = gap_left(self.context, str(finding.qualifier), gap, scores)
            losses = {key: gains.get(key) for key in ("loss_change", "loss_change_interval")}
            without.append(
                GapWithout(features=tuple(names), size=size, interval=interval, **losses)
            )
        return gap.model_copy(update={"without": tuple(without)})

    def _retrained_on_traffic(self, names: Sequence[str]) -> Floats | None:
        traffic, seed, key = self.context.traffic, self.context.settings.seed, frozenset(names)
        if key not in self._scores_without and len(self._scores_without) < _MAX_GAP_TRIALS:
            removal = Removal.of(traffic.space, names, seed)
            assert removal is not None
            if not self._can_afford(len(removal.stand_ins) * len(traffic.sample)):
                return None
            rng = stream(seed, "impact", "gap")
            outputs = {f.impact.gap.output for f in self.proxies if f.impact and f.impact.gap}
            self._scores_without[key] = retrained_scores(traffic, names, removal, outputs, rng)
        return self._scores_without.get(key)

    def _gains_together(self, names: Sequence[str]) -> _Fields:
        rows, key = self._rows, (frozenset(names), False)
        removal = Removal.of(self.context.space, names, self.context.settings.seed)
        if key not in self._gains and rows and rows.loss.value and removal:
            if not self._can_afford(len(removal.stand_ins) * len(rows.weights)):
                return {}
            self._gains[key] = self._try(rows, names, is_broken=False)
        return self._gains.get(key, {})

    def _try(self, rows: Predictions, names: Sequence[str], *, is_broken: bool) -> _Fields:
        context, seed = self.context, self.context.settings.seed
        outcomes = context.labelled_reference
        reference = outcomes.tested if outcomes else context.reference
        if reference and len(reference.sample) < MIN_ROWS:
            reference = None
        source = reference or rows.cohort
        removal = Removal.of(source.space, names, seed)
        assert removal is not None
        trial, rng = Trial.of(rows, names, removal), stream(seed, "impact")
        if is_broken and reference is None:
            retrained = from_outcomes(trial, rng)
        else:
            retrained = from_sound_rows(trial, source, rng)
        stopgap = best_stopgap(trial, context.alpha)
        return of_retraining(rows, retrained, context.alpha) | {"stopgap": stopgap}

    @property
    def _caveat_on_loss(self) -> str:
        labelled = self.context.labelled
        if labelled is None or self._rows is None:
            return "It takes outcomes to tell what that would cost in accuracy."
        return _SELECTIVE if labelled.is_selective else ""

    @cached_property
    def _rows(self) -> Predictions | None:
        """The rows with outcomes, if there are enough."""
        if self.context.labelled is None:
            return None
        rows = Predictions(self.context.labelled.tested)
        clusters = len(np.unique(rows.cohort.clusters[rows.is_known]))
        return rows if clusters >= MIN_ROWS and rows.events >= MIN_EVENTS else None

    def _can_afford(self, queries: int) -> bool:
        """Stay within this audit's share of the budget, as other versions may have the rest."""
        budget = self.context.plan.queries
        return budget is None or self.context.space.model.queries + queries <= budget

    def _require_queries(self, queries: int) -> None:
        if not self._can_afford(queries):
            raise QueriesSpentError("The budget has too few queries left.")
