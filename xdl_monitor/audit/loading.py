"""The first stage of an audit: reads the model and every sample, and plans the work.

Every fault in the inputs surfaces here, before any work is done or anything is stored.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import chain
from typing import Any, Self

from xdl_monitor.audit.cohorts import CohortBuilder
from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.audit.larger_sample import load_larger_sample, size_for_checks, size_for_picks
from xdl_monitor.audit.opening import join_labels, open_model, settings_in_force, traffic_spec
from xdl_monitor.audit.outcomes import OutcomeLoader
from xdl_monitor.audit.picked_rows import picks_in_advance
from xdl_monitor.audit.reference import load_reference
from xdl_monitor.audit.request_logs import with_implied_columns
from xdl_monitor.checks.base import Check
from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.registry import plan_checks
from xdl_monitor.checks.shared.groups import attributes
from xdl_monitor.checks.shared.logged import compare_with_log
from xdl_monitor.checks.shared.policy import fixed_features
from xdl_monitor.config import Settings
from xdl_monitor.data.sample import Sample
from xdl_monitor.errors import InputError, require_extra
from xdl_monitor.explainers.registry import explainer_class
from xdl_monitor.modalities.registry import modality_class, refuse_foreign_settings
from xdl_monitor.models.backends.base import Backend
from xdl_monitor.models.columns.binding import bind
from xdl_monitor.models.columns.dummies import groups_to_make
from xdl_monitor.models.validation import InputValidator
from xdl_monitor.results import AuditResult, digest
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.traffic.requests.recognition import refuse_packed_log
from xdl_monitor.traffic.reservoir import RowFinder
from xdl_monitor.traffic.source import TrafficSource
from xdl_monitor.traffic.sources.registry import open_source
from xdl_monitor.traffic.spec import SourceSpec


class InputLoader:
    """Pairs a model with its traffic. Creating it validates the settings, and `load` reads rows."""

    def __init__(
        self,
        backend: Backend,
        traffic: TrafficSource,
        settings: Settings,
        history: AuditHistory | None = None,
    ) -> None:
        signature = backend.signature
        self.checks = plan_checks(settings)
        self.explainer_class = explainer_class(settings.explain.method, settings.traffic.kind)
        refuse_foreign_settings(settings)
        if settings.summaries.tree_depth:
            require_extra("torch", "torch", "summaries.tree_depth")
        refuse_packed_log(traffic, traffic_spec(settings, signature.input_names))
        settings = with_implied_columns(settings, traffic)
        self.settings = settings = settings_in_force(settings, signature.implied_settings, traffic)
        self.history = history or AuditHistory()
        backend.recall(self.history.fingerprints)
        self.spec = traffic_spec(settings)
        self.source = join_labels(traffic, self.spec, settings)
        dummies = groups_to_make(settings.traffic.one_hot, self.source.columns)
        columns = list(dict.fromkeys(chain(self.source.columns, *dummies.values())))
        features = bind(signature.inputs, backend.input_format, settings.traffic.features, columns)
        _refuse_answers_as_features(self.spec, [*features, *dummies])
        self.modality = modality_class(settings.traffic.kind)(settings, backend, self.history)
        self.validator = InputValidator(backend, features, dummies, settings)
        self.builder = CohortBuilder(self.modality, features, self.validator)

    @classmethod
    def open(cls, settings: Settings, history: AuditHistory | None = None) -> Self:
        """Open the model and the traffic that the settings name."""
        backend = open_model(settings)
        traffic = open_source(traffic_spec(settings, backend.signature.input_names))
        return cls(backend, traffic, settings, history)

    def load(
        self,
        until: datetime | None = None,
        *,
        reference: TrafficSource | None = None,
        like: AuditResult | None = None,
    ) -> AuditInputs:
        """Load the window that ends at `until`, by default just after the newest row.

        A `reference` stands in for the one in the settings. The samples are those of the stored
        audit `like`, as a rerun needs, unless its rows' ids were erased.
        """
        settings, builder = self.settings, self.builder
        row_ids = like.sampled_ids if like else ()

        # With a delay, the newest rows' labels are not yet true, and are not read at all.
        spec = replace(self.spec, label=None) if settings.labels.delay else self.spec
        sampler = RowFinder(row_ids) if row_ids else None
        sample = builder.draw(self.source, spec, until, sampler)
        plan = self.modality.plan(sample, spec)
        if self.modality.has_query_budget():
            sample = _in_own_order(sample.first(plan.sample), row_ids)
        scored = builder.score(sample, spec, plan)
        if like and row_ids:  # the rows that it rejected are not among them, but still count
            scored = replace(scored, sample=replace(scored.sample, rows=like.rows))

        outcomes = OutcomeLoader(builder, self.source, self.spec, plan)
        matured = outcomes.matured_sample(scored)
        model = self.validator.build_model(scored, matured.sample.labels if matured else None)
        traffic = builder.first_cohort(scored, model, plan)
        plan = self.modality.adjust_plan(plan, traffic.space)
        self._validate_settings_against(traffic)

        labelled = outcomes.labelled(matured, traffic) if matured else None
        reference_spec = self.spec.for_reference(settings.reference, tuple(builder.features))
        approved = load_reference(reference, reference_spec, builder, traffic, plan)
        explainer, sizes = self.explainer_class(plan.explain), []
        if any(check.wants_larger_sample(settings) for check in self.checks):
            sizes.append(size_for_checks(traffic, plan))
        if picks_in_advance(traffic.space, plan, explainer):
            sizes.append(size_for_picks(traffic, plan))
        larger = None
        if sizes:
            pinned = like.larger_ids if like and row_ids else None
            larger = load_larger_sample(
                builder, self.source, spec, traffic, plan, max(sizes), pinned
            )
        if self.validator.has_seen_new_labels(model):  # it now knows them as classes
            return self.load(until, reference=reference, like=like)
        return AuditInputs(
            settings=settings,
            plan=plan,
            explainer=explainer,
            checks=[self._prepare(check, traffic, larger) for check in self.checks],
            traffic=traffic,
            reference=approved.cohort,
            labelled_reference=approved.labelled,
            labelled=labelled,
            larger=larger,
            why_unlabelled=outcomes.why_unlabelled,
            history=self.history,
            warnings=(
                *model.warnings,
                *traffic.sample.warnings,
                *plan.warnings,
                *outcomes.warnings(labelled),
                *approved.warnings,
            ),
        )

    def _prepare(self, check: Check[Any], traffic: Cohort, larger: Cohort | None) -> Check[Any]:
        if larger and check.wants_larger_sample(self.settings):
            traffic = larger
        applies = check.applies_to(type(self.modality))
        return check.prepared(self.settings, traffic) if applies else check

    def _validate_settings_against(self, traffic: Cohort) -> None:
        """Raise now for logged predictions or a policy that the checks could not use later."""
        if traffic.sample.served is not None:
            compare_with_log(traffic.space, traffic.sample.served)
        attributes(traffic.sample, self.settings.policy)
        fixed_features(self.settings.policy, traffic.space, self.settings.traffic.one_hot)


def _in_own_order(sample: Sample, recorded_ids: Sequence[str]) -> Sample:
    """Shuffle a sample by its window, or give it the order that a stored audit recorded.

    The first rows are the ones explained. As drawn, they are nearly the same in windows that
    overlap.
    """
    if recorded_ids:
        return sample.sorted_by({row: place for place, row in enumerate(recorded_ids)}.get)
    if (until := sample.window.until) is None:
        return sample
    return sample.sorted_by(lambda row: digest([until.timestamp(), row]))


def _refuse_answers_as_features(spec: SourceSpec, features: Collection[str]) -> None:
    for key, column in (("label", spec.label), ("prediction", spec.prediction)):
        if column in features:
            raise InputError(
                f"traffic.{key} is {column!r}, which is also one of the model's inputs."
            )
