"""All that an audit judges, once it has been loaded."""

from dataclasses import dataclass, field, replace
from importlib.metadata import version
from typing import Any

from xdl_monitor.checks.base import Check
from xdl_monitor.checks.cohort import Cohort, Labelled
from xdl_monitor.config import Settings
from xdl_monitor.explainers.base import Explainer
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.results import Failure, InputHashes, TableVersion, digest
from xdl_monitor.results.history import AuditHistory


@dataclass(frozen=True)
class AuditInputs:
    """A model and the rows to judge it on, all known to be usable.

    Later stages read nothing else, so they touch no file or store and can run on any worker.

    Attributes
    ----------
    settings, plan
        The settings in force, and the amounts of work that suit this model.
    explainer, checks
        What is to be run.
    traffic, reference
        The scored samples. The model is `traffic.space.model`.
    labelled_reference
        The reference's rows with true outcomes, if it has any.
    labelled, why_unlabelled
        The rows with true outcomes or, where that is None, the reason that there are none.
    larger
        A larger sample of the window, if a check or the picks want one and it can be had.
    history
        What earlier audits hand on.
    tables
        The versions of the Delta and Iceberg tables that were read.
    index_labels
        For a data frame, the label in its index of each sampled row, by the row's id.
    is_retired
        Whether this version of the model has stopped scoring traffic.
    failure
        Why other versions of the model could not be loaded. It makes this audit incomplete.
    """

    settings: Settings
    plan: WorkPlan
    explainer: Explainer
    checks: list[Check[Any]]
    traffic: Cohort
    reference: Cohort | None
    labelled_reference: Labelled | None
    labelled: Labelled | None
    why_unlabelled: str
    history: AuditHistory
    warnings: tuple[str, ...]
    tables: dict[str, TableVersion] = field(default_factory=dict)
    index_labels: dict[str, Any] = field(default_factory=dict)
    larger: Cohort | None = None
    is_retired: bool = False
    failure: Failure | None = None

    def recorded_settings(self) -> dict[str, Any]:
        options = {check.name: check.for_the_record() for check in self.checks}
        return self.plan.recorded_with(self.settings) | {"checks": options}

    def hashes(self) -> InputHashes:
        reference = self.reference and replace(self.reference.sample, labels=None)
        outcomes = self.labelled_reference
        return InputHashes(
            traffic=self.traffic.sample.sha256(),
            labelled=self.labelled.tested.sample.sha256() if self.labelled else None,
            reference=reference.sha256() if reference else None,
            reference_outcomes=outcomes.tested.sample.sha256() if outcomes else None,
            larger=self.larger.sample.sha256() if self.larger else None,
            watched=self.history.watched,
            history=tuple(audit.id for audit in self.history.audits),
            unresolved=self.history.unresolved,
            broken=self.history.broken,
            questioned=self.history.questioned,
            segments=self.history.segments,
            accepted_drift=dict(self.history.accepted_drift),
        )

    def audit_id(self, failed_steps: tuple[str, ...] = ()) -> str:
        """Hash all that shapes the result, so that repeating an audit gives the same id."""
        identity = self.traffic.space.model.identity
        hashes = self.hashes()
        parts = [
            identity.sha256,
            identity.tokenizer_sha256,
            [hashes.traffic, hashes.labelled, hashes.reference, hashes.reference_outcomes],
            self.traffic.sample.window.canonical_json(),
            self.recorded_settings(),
            version("xdl-monitor"),
            failed_steps,
        ]
        if hashes.larger:
            parts.append(hashes.larger)
        if identity.version:  # a registry can hold the same files as two versions
            parts.append(identity.version)
        return digest(parts)[:12]
