"""An Evidently preset that shows a whole audit, with a test for each check."""

import os
from collections.abc import Callable, Mapping
from typing import Any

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
from xdl_dashboards.status import ModelStatus
from xdl_evidently.evidently_internals import PrivateAttr, input_frames
from xdl_evidently.metrics import (
    AuditMetric,
    AuditSeconds,
    BrokenInputs,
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
from xdl_monitor.results import AuditResult

_TEST_STATUS = {
    "passed": TestStatus.SUCCESS,
    "flagged": TestStatus.FAIL,
    "inconclusive": TestStatus.WARNING,
    "noted": TestStatus.WARNING,
    "failed": TestStatus.ERROR,
    "skipped": TestStatus.SKIPPED,
}


class CheckPasses(MetricTest):
    """An Evidently test that reports a check's status. Doubts and mere notes are warnings."""

    def to_test(self) -> MetricTestProto:
        def test(
            context: Context, metric: MetricCalculationBase, value: MetricResult
        ) -> MetricTestResult:
            check_metric = metric.to_metric()
            check = check_metric.check_named(check_metric.check)
            return MetricTestResult(
                id=f"check_{check.name}",
                name=check.question,
                description=check.reason,
                status=_TEST_STATUS[check_metric.shown_status(check)],
                metric_config=metric.to_metric_config(),
                test_config=self.dict(),
            )

        return test

    def bind_single(self, fingerprint: str) -> BoundTest[SingleValue]:
        return _AnonymousBoundTest(test=self, metric_fingerprint=fingerprint)


class _AnonymousBoundTest(SingleValueBoundTest):
    """Runs a test without recording its class, which a stock Evidently UI could not load."""

    def run_test(
        self,
        context: Context,
        calculation: MetricCalculationBase[SingleValue],
        metric_result: SingleValue,
    ) -> MetricTestResult:
        return self.test.run(context, calculation, metric_result)


class AuditPreset(MetricContainer):
    """An Evidently preset that audits a model, and has a test for each check.

    It shows the findings, feature importance, rule book and measures. A flagged check fails its
    test. One that is inconclusive, or flagged only for notes, is a warning. A `Report` can hold one
    such preset.

    Parameters
    ----------
    model : str, path, callable or AuditResult
        An ONNX file or a function, which is audited on the report's data as by
        `xdl_monitor.assess`. An `AuditResult` is shown as it is.
    settings : Settings or mapping, optional
        The audit's settings, shaped like an audit file.
    include_tests : bool, default True
        Whether to add the tests.

    Examples
    --------
    >>> from evidently import Report
    >>> settings = {"traffic": {"features": ["age", "income"], "label": "outcome"}}
    >>> snapshot = Report([AuditPreset("model.onnx", settings)]).run(frame)
    """

    _model: Any = PrivateAttr()
    _settings: Any = PrivateAttr()

    def __init__(
        self,
        model: str | os.PathLike[str] | Callable[[Any], Any] | AuditResult,
        settings: Settings | Mapping[str, Any] | None = None,
        *,
        include_tests: bool = True,
    ) -> None:
        super().__init__(include_tests=include_tests)
        self._model, self._settings = model, settings

    def generate_metrics(self, context: Context) -> list[MetricOrContainer]:
        if sum(isinstance(metric, AuditPreset) for metric in context.configuration.metrics) > 1:
            raise InputError("A Report can hold one AuditPreset. Make a Report for each model.")
        audit = self._model
        if not isinstance(audit, AuditResult):
            data, reference = input_frames(context)
            audit = xdl_monitor.assess(audit, data, self._settings, reference=reference)
        status = ModelStatus.from_result(audit)
        return [*audit_metrics(audit, status, with_tests=self.include_tests)]


def audit_metrics(
    audit: AuditResult, status: ModelStatus, *, with_tests: bool = True
) -> list[AuditMetric]:
    """Return every metric for which the audit has data."""
    metrics: list[AuditMetric] = [OpenFindings()]
    if audit.importance:
        metrics.append(FeatureImportance())
    if audit.anchors:
        metrics.append(RuleBookCoverage())
    metrics += [SummaryMeasures(summary=summary.name) for summary in audit.summaries]
    # The first two are the model's main measure, and that of a constant answer.
    metrics += [ModelQuality(measure=measure.name) for measure in audit.accuracy[:2]]
    for check in audit.applicable_checks:
        if check.name == "inputs" and check.status not in ("skipped", "failed"):
            metrics.append(BrokenInputs())
        metrics.append(CheckFindings(check=check.name, tests=[CheckPasses()] if with_tests else []))
        measured = dict.fromkeys(measure.name for measure in check.measures)
        metrics += [CheckMeasure(check=check.name, measure=name) for name in measured]
        judged = dict.fromkeys(m.name for m in check.measures if m.threshold is not None)
        metrics += [CheckThreshold(check=check.name, measure=name) for name in judged]
    return [metric.with_audit(audit, status) for metric in (*metrics, AuditSeconds())]
