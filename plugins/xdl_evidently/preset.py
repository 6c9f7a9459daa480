"""A whole audit as one Evidently preset, with a test for each check."""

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

from xdl_evidently.metrics import (
    AuditMetric,
    CheckFindings,
    CheckMeasure,
    ChecksPassed,
    FeatureImportance,
    RuleBookCoverage,
)
from xdl_monitor.results import AuditResult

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

    `Report([AuditPreset(xdl_monitor.assess(model, data))]).run(data)`
    """

    _audit: AuditResult = PrivateAttr()

    def __init__(self, audit: AuditResult, include_tests: bool = True) -> None:
        super().__init__(include_tests=include_tests)
        self._audit = audit

    def generate_metrics(self, context: Context) -> list[MetricOrContainer]:
        audit = self._audit
        metrics: list[AuditMetric] = [ChecksPassed()]
        if audit.importance:
            metrics.append(FeatureImportance())
        if audit.anchors:
            metrics.append(RuleBookCoverage())
        for check in audit.checks:
            metrics.append(CheckFindings(check=check.name, tests=self._get_tests([CheckPasses()])))
            metrics += [CheckMeasure(check=check.name, measure=name) for name in check.glossary]
        return [metric.of(audit) for metric in metrics]
