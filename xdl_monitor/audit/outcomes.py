"""Loads the rows whose true outcomes are known."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from xdl_monitor.audit.cohorts import CohortBuilder
from xdl_monitor.checks.cohort import Cohort, Labelled
from xdl_monitor.checks.context import NO_LABEL_COLUMN
from xdl_monitor.checks.shared.filled_labels import FilledLabels, find_filled_labels
from xdl_monitor.checks.shared.known_outcomes import KnownOutcomes
from xdl_monitor.errors import EmptyWindowError
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.models.outputs.labels import mismatch_warnings
from xdl_monitor.models.validation import ValidatedSample
from xdl_monitor.traffic.source import TrafficSource
from xdl_monitor.traffic.spec import SourceSpec
from xdl_monitor.traffic.stratified import StratifiedSampler

# With fewer labelled rows or rarer outcomes than this, sampling by outcome is worth another pass.
_WELL_LABELLED = 0.9
_COMMON_OUTCOME = 0.15

_NO_OUTCOMES = "This kind of model is audited without true outcomes."


class OutcomeLoader:
    """Finds the labelled rows in two steps, since the first helps to read the model's output.

    Where a step finds none, it returns None and `why_unlabelled` gives the reason.
    """

    def __init__(
        self, builder: CohortBuilder, source: TrafficSource, spec: SourceSpec, plan: WorkPlan
    ) -> None:
        self._builder, self._source, self._spec, self._plan = builder, source, spec, plan
        self._settings = builder.modality.settings.labels
        self.why_unlabelled = NO_LABEL_COLUMN if builder.modality.has_outcomes else _NO_OUTCOMES

    def matured_sample(self, traffic: ValidatedSample) -> ValidatedSample | None:
        """Return a uniform sample of the latest window whose outcomes are in."""
        if self._spec.label is None:
            return None
        delay, until = self._settings.delay, traffic.sample.window.until
        if delay is None or until is None:
            return traffic
        try:
            sample = self._builder.draw(self._source, self._spec, until - delay)
        except EmptyWindowError as error:
            self.why_unlabelled = f"No outcome is old enough for labels.delay: {error.message}"
            return None
        return self._builder.score(sample, self._spec, self._plan)

    def labelled(self, scored: ValidatedSample, traffic: Cohort) -> Labelled | None:
        """Match that sample's labels to the model's classes, and add rows if too few have one."""
        is_traffic = scored.sample is traffic.sample
        matured = traffic if is_traffic else self._builder.cohort_like(traffic, scored)
        if (labels := matured.sample.labels) is not None:
            matcher = self._builder.label_matcher(traffic.space.model)
            matcher.require_same_names(labels, matured.space.answers, "traffic.label")
        tested = matured
        if _has_few_outcomes(matured) and matured.sample.rows.in_window > self._plan.sample:
            with suppress(EmptyWindowError):
                tested = self._sample_by_outcome(matured, traffic)
        if np.isnan(tested.outcomes).all():
            self.why_unlabelled = f"No row from {matured.sample.window} has a true outcome yet."
            return None
        if filled := _filled_labels(matured):
            matured, tested = (
                replace(rows, labels=np.where(filled.rows(rows.space.scores), np.nan, rows.labels))
                for rows in (matured, tested)
            )
        return Labelled(matured, tested, filled)

    def warnings(self, labelled: Labelled | None) -> list[str]:
        if labelled is None:
            advice = f"{self.why_unlabelled} Check that labels.source has the traffic's ids."
            return [advice] if self._settings.source else []
        tested, labels = labelled.tested, labelled.matured.sample.labels
        specs, listed = self._builder.features, self._builder.modality.settings.traffic.features
        is_keyed = all(spec.name == name or spec.is_keyed for name, spec in specs.items())
        by_name = is_keyed or not listed or len(specs) == 1
        warnings = mismatch_warnings(tested.space.scores, tested.outcomes, by_name=by_name)
        if labels is not None:
            warnings += self._builder.label_matcher(tested.space.model).warnings(labels)
        return warnings

    def _sample_by_outcome(self, matured: Cohort, traffic: Cohort) -> Cohort:
        model, spec = traffic.space.model, replace(self._spec, sample=self._plan.sample)
        matcher = self._builder.label_matcher(model)
        sampler = StratifiedSampler(
            spec, matcher.match, has_classes=bool(model.output_spec.classes)
        )
        sample = self._builder.draw(self._source, spec, matured.sample.window.until, sampler)
        tested = self._builder.cohort_like(traffic, self._builder.score(sample, spec, self._plan))
        # Where labels are sparse, only this sample may show how they are written.
        if np.isnan(matured.outcomes).all() and tested.sample.labels is not None:
            matcher.require_same_names(tested.sample.labels, None, "traffic.label")
        return tested


def _filled_labels(cohort: Cohort) -> FilledLabels | None:
    """Look for outcomes that were filled in. Only scores can tell them from a good model's."""
    if cohort.space.model.output_spec.has_only_labels:
        return None
    return find_filled_labels(cohort.space.scores, cohort.outcomes)


def _has_few_outcomes(cohort: Cohort) -> bool:
    is_event = KnownOutcomes(cohort).is_event
    is_sparse = len(is_event) < _WELL_LABELLED * len(cohort.sample)
    return is_sparse or int(is_event.sum()) < _COMMON_OUTCOME * len(is_event)
