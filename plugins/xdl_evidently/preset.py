"""An Evidently preset that shows a whole audit, with a test for each check."""

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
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
)
from evidently.core.report import Context

import xdl_monitor
from xdl_dashboards.status import ModelStatus
from xdl_evidently import widgets
from xdl_evidently.metrics import AuditMetric
from xdl_evidently.readings import audit_readings
from xdl_monitor.config import Settings
from xdl_monitor.errors import InputError
from xdl_monitor.results import AuditResult


class CheckPasses(MetricTest):
    """An Evidently test that reports a check's status. Doubts and mere notes are warnings."""

    def to_test(self) -> MetricTestProto:
        def test(
            context: Context, metric: MetricCalculationBase, value: MetricResult
        ) -> MetricTestResult:
            return MetricTestResult(
                **asdict(metric.to_metric().reading().test),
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
            data, reference = (d if d is None else d.as_dataframe() for d in context._input_data)
            audit = xdl_monitor.assess(audit, data, self._settings, reference=reference)
        status = ModelStatus.from_result(audit)
        first, *others = audit_readings(audit, status)
        tested = {"tests": [CheckPasses()] if self.include_tests else []}
        return [
            AuditMetric.of(first, widgets.page(audit, status)),
            *(AuditMetric.of(other, [], **tested if other.test else {}) for other in others),
        ]
