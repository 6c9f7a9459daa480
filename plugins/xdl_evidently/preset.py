"""A whole audit as one Evidently preset, with a test for each check."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from evidently._pydantic_compat import PrivateAttr
from evidently.core.container import MetricContainer, MetricOrContainer
from evidently.core.metric_types import (
    BoundTest,
    MetricCalculationBase,
    MetricResult,
    MetricTest,
    MetricTestProto,
    MetricTestResult,
    SingleValue,
    SingleValueBoundTest,
    TestStatus,
)
from evidently.core.report import Context

import xdl_monitor
from xdl_evidently.metrics import (
    AuditMetric,
    AuditSeconds,
    CheckFindings,
    CheckMeasure,
    CheckThreshold,
    FeatureImportance,
    ModelQuality,
    OpenFindings,
    RuleBookCoverage,
    SummaryMeasures,
)
from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError
from xdl_monitor.results import AuditResult, Finding

_TEST_STATUS = {
    "passed": TestStatus.SUCCESS,
    "flagged": TestStatus.FAIL,
    "inconclusive": TestStatus.WARNING,
    "failed": TestStatus.ERROR,
    "skipped": TestStatus.SKIPPED,
}


class CheckPasses(MetricTest):
    """Reports a check's own status. Inconclusive is a warning, and never a success."""

    def to_test(self) -> MetricTestProto:
        def test(
            context: Context, metric: MetricCalculationBase, value: MetricResult
        ) -> MetricTestResult:
            findings = metric.to_metric()
            check = findings.check_named(findings.check)
            return MetricTestResult(
                id=f"check_{check.name}",
                name=check.question,
                description=check.reason,
                status=_TEST_STATUS[check.status],
                metric_config=metric.to_metric_config(),
                test_config=self.dict(),
            )

        return test

    def bind_single(self, fingerprint: str) -> BoundTest[SingleValue]:
        return _AnonymousBoundTest(test=self, metric_fingerprint=fingerprint)


class _AnonymousBoundTest(SingleValueBoundTest):
    """Leaves the test's class out of its result: a stock Evidently UI fails on one it lacks."""

    def run_test(
        self,
        context: Context,
        calculation: MetricCalculationBase[SingleValue],
        metric_result: SingleValue,
    ) -> MetricTestResult:
        return self.test.run(context, calculation, metric_result)


class AuditPreset(MetricContainer):
    """Shows an audit's findings, importance, rule book and measures, and tests each check.

    `Report([AuditPreset("model.onnx", settings)]).run(data, reference)` audits the model on the
    report's data, as `xdl_monitor.assess` does. Given an `AuditResult`, it shows that one.
    """

    _subject: Any = PrivateAttr()
    _settings: Any = PrivateAttr()

    def __init__(
        self,
        model: str | os.PathLike[str] | Callable[[Any], Any] | AuditResult,
        settings: Settings | Mapping[str, Any] | None = None,
        *,
        include_tests: bool = True,
    ) -> None:
        super().__init__(include_tests=include_tests)
        self._subject, self._settings = model, settings

    def generate_metrics(self, context: Context) -> list[MetricOrContainer]:
        if sum(isinstance(own, AuditPreset) for own in context.configuration.metrics) > 1:
            raise InputError("A Report can hold one AuditPreset. Make a Report for each model.")
        audit = self._subject
        if not isinstance(audit, AuditResult):
            # Evidently gives a container no public way to the data.
            data, reference = (own and own.as_dataframe() for own in context._input_data)
            audit = xdl_monitor.assess(audit, data, self._settings, reference=reference)
        return [*metrics_of(audit, audit.findings, with_tests=self.include_tests)]


def metrics_of(
    audit: AuditResult, still_open: Sequence[Finding], *, with_tests: bool = True
) -> list[AuditMetric]:
    metrics: list[AuditMetric] = [OpenFindings()]
    metrics += [FeatureImportance()] if audit.importance else []
    metrics += [RuleBookCoverage()] if audit.anchors else []
    metrics += [SummaryMeasures(summary=own.name) for own in audit.summaries]
    metrics += [ModelQuality(measure=own.name) for own in audit.accuracy[:2]]
    for check in audit.checks:
        metrics.append(CheckFindings(check=check.name, tests=[CheckPasses()] if with_tests else []))
        metrics += [CheckMeasure(check=check.name, measure=name) for name in check.glossary]
        judged = dict.fromkeys(own.name for own in check.measures if own.threshold is not None)
        metrics += [CheckThreshold(check=check.name, measure=name) for name in judged]
    return [metric.of(audit, still_open) for metric in (*metrics, AuditSeconds())]
