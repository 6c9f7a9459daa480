"""Evidently metrics that report a finished audit. They compute nothing themselves."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from types import new_class
from typing import Any, Literal, Self

from evidently.core.metric_types import (
    ByLabelCalculation,
    ByLabelMetric,
    Metric,
    SingleValueCalculation,
    SingleValueMetric,
)

from xdl_dashboards.status import ModelStatus
from xdl_dashboards.wording import formatting, measure_text
from xdl_evidently import widgets
from xdl_evidently.evidently_internals import BaseWidgetInfo, PrivateAttr
from xdl_monitor.results import SEVERITIES, AuditResult, CheckResult, Measure, Summary

_ALMOST_ZERO = 1e-9
_FLEET_FIGURES = {"passed": "checks_passed", "flagged": "checks_flagged"}


class AuditMetric(Metric):
    """The base of all metrics that read an audit, which `with_audit` attaches.

    The audit is a private attribute because Evidently identifies a series by its metric's fields.
    As a field, each audit would start a new series.
    """

    _audit: AuditResult = PrivateAttr()
    _status: ModelStatus = PrivateAttr()

    def with_audit(self, audit: AuditResult, status: ModelStatus) -> Self:
        self._audit, self._status = audit, status
        return self

    def title(self) -> str:
        return type(self).__name__

    @abstractmethod
    def value(self) -> float | Mapping[str, float]:
        """Return what a dashboard plots for this audit: a number, or one for each label."""

    def widgets(self) -> list[BaseWidgetInfo]:
        """Return what this metric adds to the snapshot's page."""
        return []

    def check_named(self, name: str) -> CheckResult:
        return next(check for check in self._audit.checks if check.name == name)

    def shown_status(self, check: CheckResult) -> str:
        return self._audit.shown_status(check)

    def _measures(self, check: str, name: str) -> list[Measure]:
        return [measure for measure in self.check_named(check).measures if measure.name == name]

    def _count_open(self) -> int:
        return len(formatting.faults(self._status.open_findings))

    def _count_severity(self, severity: str) -> int:
        return sum(finding.severity == severity for finding in self._status.open_findings)

    def _count_passed(self) -> int:
        return sum(check.status == "passed" for check in self._audit.checks)


class OpenFindings(AuditMetric, ByLabelMetric):
    """How many findings are open, by severity. Its widgets are the audit's whole page."""

    def value(self) -> dict[str, float]:
        return {severity: self._count_severity(severity) for severity in SEVERITIES[::-1]}

    def widgets(self) -> list[BaseWidgetInfo]:
        return widgets.page(self._audit, self._status)


class StatusCount(AuditMetric, SingleValueMetric):
    """The number of open findings, of passed checks, or of open findings of one severity."""

    count: Literal["open", "passed", "info", "warning", "critical"]

    def value(self) -> float:
        if self.count in SEVERITIES:
            return self._count_severity(self.count)
        total = self._count_open() if self.count == "open" else self._count_passed()
        return total or _ALMOST_ZERO  # a counter takes exactly 0 for a missing value


class CheckFindings(AuditMetric, SingleValueMetric):
    """How many warnings and critical findings one check raised, as causes or as effects."""

    check: str

    def title(self) -> str:
        return f"Check {self.check}"

    def value(self) -> float:
        return sum(f.kind == self.check for f in formatting.faults(self._audit.all_findings()))


class BrokenInputs(AuditMetric, SingleValueMetric):
    """The share of decisions that the most harmful broken column changes, or 0 if none does."""

    def value(self) -> float:
        measures = self.check_named("inputs").measures
        return max((m.value or 0 for m in measures if m.verdict == "flagged"), default=0)


class CheckMeasure(AuditMetric, ByLabelMetric):
    """One of a check's measures, for each subject."""

    check: str
    measure: str

    def value(self) -> dict[str, float]:
        return _by_subject(self._measures(self.check, self.measure))


class CheckThreshold(AuditMetric, SingleValueMetric):
    """The threshold of one of a check's measures."""

    check: str
    measure: str

    def value(self) -> float:
        measures = self._measures(self.check, self.measure)
        return next(measure.threshold for measure in measures if measure.threshold is not None)


class RuleBookCoverage(AuditMetric, SingleValueMetric):
    """The share of sampled rows that meet a rule of the rule book."""

    def value(self) -> float:
        return self._audit.rule_book.coverage


class FeatureImportance(AuditMetric, ByLabelMetric):
    """SP-LIME's importance of the most important features."""

    def value(self) -> dict[str, float]:
        top = self._audit.importance[: widgets.MAX_FEATURES]
        return {item.feature: item.importance for item in top}


class SummaryMeasures(AuditMetric, ByLabelMetric):
    """The measures of one summary of the model, such as the soft tree's agreement with it."""

    summary: str

    def value(self) -> dict[str, float]:
        return _by_subject(self._summary().measures)

    def _summary(self) -> Summary:
        return next(summary for summary in self._audit.summaries if summary.name == self.summary)


class ModelQuality(AuditMetric, SingleValueMetric):
    """The model's accuracy or error, or that of a constant answer."""

    measure: str

    def value(self) -> float:
        return next(item.value or 0 for item in self._audit.accuracy if item.name == self.measure)


class AuditSeconds(AuditMetric, ByLabelMetric):
    """How long each step took. The quick ones are pooled, as a panel has only six colours."""

    def value(self) -> dict[str, float]:
        seconds = {step: cost.seconds for step, cost in self._audit.cost.items()}
        total = sum(seconds.values())
        slow = {step: spent for step, spent in seconds.items() if spent > total / 10}
        return slow | {"other": total - sum(slow.values())}


class FleetFigure(AuditMetric, ByLabelMetric):
    """A share of the checks that an audit made, for "All models", labelled by the audit's name.

    The figures are in the order of Evidently's colours: teal, blue and magenta.
    """

    figure: Literal["checks_passed", "checks_unsure", "checks_flagged"]

    def value(self) -> dict[str, float]:
        statuses = map(self._audit.shown_status, self._audit.checks)
        made = [_FLEET_FIGURES.get(s, "checks_unsure") for s in statuses if s != "skipped"]
        made = made or ["checks_unsure"]
        return {self._audit.name: made.count(self.figure) / len(made)}

    def widgets(self) -> list[BaseWidgetInfo]:
        is_first = self.figure == "checks_passed"
        return widgets.signpost(self._audit, self._status) if is_first else []


def _by_subject(measures: Sequence[Measure]) -> dict[str, float]:
    return {
        measure_text.subject(measure): measure.value
        for measure in measures
        if measure.value is not None
    }


def _define_calculation(metric: type[AuditMetric]) -> None:
    """Define the calculation class that Evidently requires for each metric.

    Evidently registers the class when it is created, under the metric given as its type argument.
    """

    def calculate(self: Any, context: object, current_data: object, reference_data: object) -> Any:
        result = self.result(self.metric.value())
        result.widget = self.metric.widgets()
        return result

    base = ByLabelCalculation if issubclass(metric, ByLabelMetric) else SingleValueCalculation
    methods = {"calculate": calculate, "display_name": lambda self: self.metric.title()}
    new_class(
        f"{metric.__name__}Calculation",
        (base[metric],),
        None,
        lambda namespace: namespace.update(methods),
    )


for _metric in AuditMetric.__subclasses__():
    _define_calculation(_metric)
