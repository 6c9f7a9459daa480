"""The readings of a finished audit as Evidently metrics, for `AuditPreset`."""

from collections.abc import Sequence
from types import new_class
from typing import Any

from evidently._pydantic_compat import PrivateAttr  # from the pydantic that Evidently's models use
from evidently.core.metric_types import (
    ByLabelCalculation,
    ByLabelMetric,
    Metric,
    SingleValueCalculation,
    SingleValueMetric,
)
from evidently.legacy.model.widget import BaseWidgetInfo

from xdl_evidently.layout import Json
from xdl_evidently.readings import Reading


class AuditMetric(Metric):
    """The base of all metrics that report a reading. They compute nothing themselves.

    The reading is a private attribute because Evidently identifies a series by its metric's fields.
    As a field, each audit would start a new series.
    """

    _reading: Reading = PrivateAttr()
    _widgets: Sequence[Json] = PrivateAttr()

    @staticmethod
    def of(reading: Reading, widgets: Sequence[Json], **options: Any) -> "AuditMetric":
        """Return a reading's metric, which adds `widgets` to the report's page."""
        metric: AuditMetric = _METRICS[reading.metric](**reading.fields, **options)
        metric._reading, metric._widgets = reading, widgets
        return metric

    def reading(self) -> Reading:
        return self._reading

    def widgets(self) -> list[BaseWidgetInfo]:
        return [BaseWidgetInfo.parse_obj(widget) for widget in self._widgets]


class OpenFindings(AuditMetric, ByLabelMetric):
    """How many findings are open, by severity."""


class CheckFindings(AuditMetric, SingleValueMetric):
    """How many warnings and critical findings one check raised, as causes or as effects."""

    check: str


class BrokenInputs(AuditMetric, SingleValueMetric):
    """The share of decisions that the most harmful broken column changes, or 0 if none does."""


class CheckMeasure(AuditMetric, ByLabelMetric):
    """One of a check's measures, for each subject."""

    check: str
    measure: str


class CheckThreshold(AuditMetric, SingleValueMetric):
    """The threshold of one of a check's measures."""

    check: str
    measure: str


class RuleBookCoverage(AuditMetric, SingleValueMetric):
    """The share of sampled rows that meet a rule of the rule book."""


class FeatureImportance(AuditMetric, ByLabelMetric):
    """SP-LIME's importance of the most important features."""


class SummaryMeasures(AuditMetric, ByLabelMetric):
    """The measures of one summary of the model, such as the soft tree's agreement with it."""

    summary: str


class ModelQuality(AuditMetric, SingleValueMetric):
    """The model's accuracy or error, or that of a constant answer."""

    measure: str


class AuditSeconds(AuditMetric, ByLabelMetric):
    """How long each step took."""


def _define_calculation(metric: type[AuditMetric]) -> None:
    """Define the calculation class that Evidently requires for each metric.

    Evidently registers the class when it is created, under the metric given as its type argument.
    """

    def calculate(self: Any, context: object, current_data: object, reference_data: object) -> Any:
        result = self.result(self.metric.reading().value)
        result.widget = self.metric.widgets()
        return result

    base = ByLabelCalculation if issubclass(metric, ByLabelMetric) else SingleValueCalculation
    methods = {"calculate": calculate, "display_name": lambda self: self.metric.reading().title}
    new_class(
        f"{metric.__name__}Calculation",
        (base[metric],),
        None,
        lambda namespace: namespace.update(methods),
    )


_METRICS = {metric.__name__: metric for metric in AuditMetric.__subclasses__()}
for _metric in _METRICS.values():
    _define_calculation(_metric)
