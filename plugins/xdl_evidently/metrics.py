"""Evidently metrics that show a finished audit. They compute nothing themselves."""

from typing import Any, Self

from evidently._pydantic_compat import PrivateAttr
from evidently.core.datasets import Dataset
from evidently.core.metric_types import (
    ByLabelCalculation,
    ByLabelMetric,
    ByLabelValue,
    Metric,
    SingleValue,
    SingleValueCalculation,
    SingleValueMetric,
)
from evidently.core.report import Context

from xdl_dashboards import phrases
from xdl_evidently import widgets
from xdl_monitor.results import AuditResult, CheckResult

_FEATURES_SHOWN = 12


class AuditMetric(Metric):
    """The audit is no field: fields identify a series, and each run would start a new one."""

    _audit: AuditResult = PrivateAttr()

    def of(self, audit: AuditResult) -> Self:
        self._audit = audit
        return self

    @property
    def audit(self) -> AuditResult:
        return self._audit

    def check_named(self, name: str) -> CheckResult:
        return next(check for check in self.audit.checks if check.name == name)


class ChecksPassed(SingleValueMetric, AuditMetric):
    """How many checks passed. Its widgets are the audit's verdict and findings."""


class CheckFindings(SingleValueMetric, AuditMetric):
    """How many findings one check raised."""

    check: str


class RuleBookCoverage(SingleValueMetric, AuditMetric):
    """The share of sampled rows that meet a rule of the rule book."""


class FeatureImportance(ByLabelMetric, AuditMetric):
    """SP-LIME's importance of the most important features."""


class CheckMeasure(ByLabelMetric, AuditMetric):
    """One of a check's measures, for each subject."""

    check: str
    measure: str


class ChecksPassedCalculation(SingleValueCalculation[ChecksPassed]):
    def display_name(self) -> str:
        return "Checks passed"

    def calculate(
        self, context: Context, current_data: Dataset, reference_data: Any
    ) -> SingleValue:
        result = self.result(sum(check.status == "passed" for check in self.metric.audit.checks))
        result.widget = widgets.findings(self.metric.audit)
        return result


class CheckFindingsCalculation(SingleValueCalculation[CheckFindings]):
    def display_name(self) -> str:
        return f"Check {self.metric.check}"

    def calculate(
        self, context: Context, current_data: Dataset, reference_data: Any
    ) -> SingleValue:
        name = self.metric.check
        result = self.result(sum(finding.kind == name for finding in self.metric.audit.findings))
        result.widget = widgets.measures(self.metric.check_named(name))
        return result


class RuleBookCoverageCalculation(SingleValueCalculation[RuleBookCoverage]):
    def display_name(self) -> str:
        return "Rule book coverage"

    def calculate(
        self, context: Context, current_data: Dataset, reference_data: Any
    ) -> SingleValue:
        result = self.result(self.metric.audit.rule_book.coverage)
        result.widget = widgets.rule_book(self.metric.audit)
        return result


class FeatureImportanceCalculation(ByLabelCalculation[FeatureImportance]):
    def display_name(self) -> str:
        return "Feature importance"

    def calculate(
        self, context: Context, current_data: Dataset, reference_data: Any
    ) -> ByLabelValue:
        shown = self.metric.audit.importance[:_FEATURES_SHOWN]
        result = self.result({item.feature: item.importance for item in shown})
        result.widget = [*widgets.importance(shown), *widgets.shown(self.metric.audit)]
        return result


class CheckMeasureCalculation(ByLabelCalculation[CheckMeasure]):
    def display_name(self) -> str:
        return f"{phrases.measure_name(self.metric.measure)} ({self.metric.check})"

    def calculate(
        self, context: Context, current_data: Dataset, reference_data: Any
    ) -> ByLabelValue:
        result = self.result(
            {
                phrases.subject(measure): measure.value
                for measure in self.metric.check_named(self.metric.check).measures
                if measure.name == self.metric.measure and measure.value is not None
            }
        )
        result.widget = []  # the check's own table shows it
        return result
