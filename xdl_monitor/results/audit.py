"""The result of one audit."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field

from xdl_monitor.errors import AuditError, first_line, public_text
from xdl_monitor.results.attribution import Attribution
from xdl_monitor.results.brief import in_brief
from xdl_monitor.results.checks import (
    Artefact,
    CheckResult,
    Finding,
    Measure,
    Summary,
    with_effects,
)
from xdl_monitor.results.evidence import Evidence
from xdl_monitor.results.explanations import (
    Anchor,
    Explanation,
    Importance,
    RuleBook,
    WeekImportance,
)
from xdl_monitor.results.inputs import InputHashes, ModelInfo
from xdl_monitor.results.profile import Profile
from xdl_monitor.results.record import Record
from xdl_monitor.results.rows import RowCounts, Window
from xdl_monitor.results.tables import TableVersion
from xdl_monitor.results.validation import Validation
from xdl_monitor.results.views import Viewable, view

if TYPE_CHECKING:
    import pandas as pd

OTHER_VERSIONS = "versions"
"""The `Failure.step` that is reported when another model version in service cannot be audited."""


class Distribution(Record):
    """A histogram of the column `name` over the sampled rows.

    `counts` has the number of rows for each of `values`. Rare values are pooled.
    """

    name: str
    values: tuple[float, ...] | tuple[str, ...]
    counts: tuple[int, ...]


class Cost(Record):
    """What one step of an audit cost.

    `seconds` is its wall-clock time, `model_seconds` the part of that spent in the model, and
    `queries` the number of rows that were scored. Of those, `remembered` had been scored before,
    and did not reach the model again.
    """

    seconds: float
    model_seconds: float
    queries: int
    remembered: int = 0


class Failure(Record):
    """A step of an audit that raised an error.

    `reason` is safe to show anywhere. `detail` may quote cells, so it is redacted and erased
    together with the rows.
    """

    step: str
    reason: str
    detail: str = ""

    @classmethod
    def of(cls, step: str, error: Exception) -> Self:
        detail = error.detail if isinstance(error, AuditError) else first_line(error)
        return cls(step=step, reason=public_text(error), detail=detail)


class AuditResult(Viewable):
    """Everything that one audit found. `xdl audit --json` prints it.

    Read `findings` for what is wrong, `checks` for what was tested, and `warnings` and `failures`
    for how far to trust them. A notebook shows a summary with charts.

    Attributes
    ----------
    format
        The version of this layout.
    id
        A hash of the model, the sampled rows, the window, the settings and the version of
        xdl-monitor. Repeating an audit gives the same id.
    name, seed, version, settings
        The audit's name, its seed, the version of xdl-monitor and the settings that it ran with,
        without locations and hardware.
    origins
        For each of those settings that a file wrote, by its dotted key: "this file", or the file
        that it extends. It is no part of the id.
    status
        "complete", "incomplete" if a step failed, or "no_traffic" for an empty window.
    revision
        1 for a window's first audit, and one more for each different audit of that window.
    window, model, rows, inputs
        The period and the model that were audited, the counts of rows, and the samples' hashes.
    tables
        The version of each Delta or Iceberg table that was read, under "traffic", "labels" or
        "reference". It is no part of the id.
    baseline
        The id of the first audit of the baseline, if earlier audits stood in for a reference.
    sampled_ids, larger_ids
        The ids of the sampled rows, and of any larger sample. They are left out of the JSON.
    index_labels
        After `assess` on a data frame, each sampled row's label in the index, by its id. It is left
        out of the JSON.
    withheld
        If the fields about single rows were redacted or erased, their hash. Only the rule book's
        anchors then remain.
    accuracy
        Measures of the model's performance, where outcomes are known for a fair sample.
    validation
        The cut-off, AUC, calibration, confusion matrix, PSI and results by group. It is None for
        an audit without traffic, and for one that an earlier version stored.
    distributions, distributions_before
        Histograms of the predictions and the main columns: in this window, and in the reference or
        else the baseline.
    importance
        Each feature's global importance, highest first.
    week
        For texts and images, the importance over this audit and the last week's, if there are any.
    explanations, picks
        The explanation of each explained row, and the ids of the few rows picked to represent them.
    attributions
        The contributions and principal reasons of each picked row, as far as the budget allowed.
    anchors, rule_book
        Each row's anchor, and the few short anchors that together cover the most traffic.
    summaries
        Views of the whole model that judge nothing, such as its prototypes.
    shown_rows, shown_features
        For texts and images, a block of evidence for each picked row and each main feature.
    checks, switched_off
        The result of each check, and the names of the checks that `checks.only` left out.
    findings
        What the checks flagged, the most pressing first. One that another explains is in that
        one's `effects`.
    warnings, failures
        What to know before trusting the rest, and the steps that raised an error.
    cost
        The time and model queries of each step.

    Examples
    --------
    >>> result = assess("model.onnx", traffic)  # doctest: +SKIP
    >>> [f.summary for f in result.findings if f.is_at_least("warning")]  # doctest: +SKIP
    """

    format: Literal[1] = 1
    id: str
    name: str
    status: Literal["complete", "incomplete", "no_traffic"]
    seed: int
    revision: int = 1
    version: str
    window: Window
    baseline: str | None = None
    model: ModelInfo
    rows: RowCounts
    inputs: InputHashes | None = None
    tables: dict[str, TableVersion] = Field(default_factory=dict)
    sampled_ids: tuple[str, ...] = Field((), exclude=True, repr=False)
    larger_ids: tuple[str, ...] = Field((), exclude=True, repr=False)
    index_labels: dict[str, Any] = Field(default_factory=dict, exclude=True, repr=False)
    withheld: str | None = None
    accuracy: tuple[Measure, ...] = ()
    validation: Validation | None = None
    distributions: tuple[Distribution, ...] = ()
    distributions_before: tuple[Distribution, ...] = ()
    importance: tuple[Importance, ...] = ()
    week: WeekImportance | None = None
    explanations: tuple[Explanation, ...] = ()
    picks: tuple[str, ...] = ()
    attributions: tuple[Attribution, ...] = ()
    anchors: tuple[Anchor, ...] = ()
    rule_book: RuleBook = RuleBook()
    summaries: tuple[Summary, ...] = ()
    shown_rows: dict[str, Evidence] = Field(default_factory=dict)
    shown_features: dict[str, Evidence] = Field(default_factory=dict)
    checks: tuple[CheckResult, ...] = ()
    switched_off: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    warnings: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    cost: dict[str, Cost] = Field(default_factory=dict)
    settings: dict[str, Any]
    origins: dict[str, str] = Field(default_factory=dict)

    def __repr__(self) -> str:
        return in_brief(self)

    __str__ = __repr__

    def to_frame(self, name: str) -> "pd.DataFrame":
        """Return the "importance", "findings", "measures" or "anchors" as a data frame.

        See docs/notebooks.md for the columns.
        """
        from xdl_monitor.results.data_frames import as_frame  # reading the store needs no pandas

        return as_frame(self, name)

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write this audit's whole report, as the path's suffix says: .html, .pdf or .json."""
        view("report")(self, path)

    @property
    def has_unreliable_explanations(self) -> bool:
        """Whether the explanations, and so `importance`, were found little better than random."""
        return any(finding.kind == "faithfulness" for finding in self.findings)

    @property
    def traffic_kind(self) -> str:
        """The `traffic.kind` that it ran with, such as "table" or "text"."""
        kind: str = self.settings.get("traffic", {}).get("kind", "table")
        return kind

    @property
    def reference_since(self) -> str | None:
        """The `reference.since` that it ran with. A change means that a person chose a baseline."""
        since: str | None = self.settings.get("reference", {}).get("since")
        return since

    @property
    def applicable_checks(self) -> list[CheckResult]:
        """The checks to show and count: all but those for another kind of model or data."""
        return [check for check in self.checks if check.is_applicable]

    def shown_status(self, check: CheckResult) -> str:
        """Return a check's status as readers see it.

        It is "noted" if the check raised only notes, and "untested" if it had nothing to test.
        """
        if check.is_untested:
            return "untested"
        severities = {f.severity for f in self.all_findings() if f.kind == check.name}
        is_noted = check.status in ("passed", "flagged") and severities == {"info"}
        return "noted" if is_noted else check.status

    def profile(self, check_name: str) -> Profile:
        """Return the statistics that a check left for later audits to compare with."""
        return next((check.profile for check in self.checks if check.name == check_name), {})

    def artefacts(self) -> list[Artefact]:
        """Return the artefacts of all checks."""
        return [artefact for check in self.checks for artefact in check.artefacts]

    def all_findings(self) -> list[Finding]:
        """Return everything that the checks flagged: each finding, followed by its effects."""
        return with_effects(self.findings)

    def findings_by_subject(self) -> dict[str, list[Finding]]:
        """Group the findings by subject, with the most pressing subject first."""
        grouped: dict[str, list[Finding]] = {}
        for finding in self.findings:
            grouped.setdefault(finding.subject, []).append(finding)
        return grouped

    def checks_and_summaries(self) -> list[CheckResult | Summary]:
        return [*self.checks, *self.summaries]

    def blocks(self) -> list[Evidence]:
        """Return every block of evidence in the result."""
        evidence = (block for section in self.checks_and_summaries() for block in section.evidence)
        return [*evidence, *self.shown_rows.values(), *self.shown_features.values()]

    def with_evidence(self, change: Callable[[Evidence], Evidence]) -> Self:
        """Return a copy in which `change` has been applied to every block of evidence."""
        sections = {
            name: tuple(
                section.model_copy(update={"evidence": tuple(map(change, section.evidence))})
                for section in getattr(self, name)
            )
            for name in ("checks", "summaries")
        }
        shown = {
            name: {key: change(block) for key, block in getattr(self, name).items()}
            for name in ("shown_rows", "shown_features")
        }
        return self.model_copy(update={**sections, **shown})

    def features_shown(self) -> dict[str, Evidence]:
        """Return `shown_features` in display order: those with findings, then by importance.

        The order has to be rebuilt, because stored JSON has sorted keys.
        """
        names = [*self.findings_by_subject(), *(item.feature for item in self.importance)]
        return {name: self.shown_features[name] for name in names if name in self.shown_features}

    def picked_explanations(self) -> list[Explanation]:
        """Return the explanations of the rows in `picks`, in that order."""
        by_row = {explanation.row: explanation for explanation in self.explanations}
        return [by_row[row] for row in self.picks]

    def rule_book_anchors(self) -> list[Anchor]:
        """Return the anchors of the rule book's rows, in its order."""
        by_row = {anchor.row: anchor for anchor in self.anchors}
        return [by_row[row] for row in self.rule_book.rows]
