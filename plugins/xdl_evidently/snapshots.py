"""Writes an audit in the JSON of Evidently's snapshots: in full, and in brief for "All models"."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Self

from xdl_dashboards.status import ModelStatus
from xdl_dashboards.wording import formatting
from xdl_evidently import layout, widgets
from xdl_evidently.drift import column_drifts, drift_readings, drift_table
from xdl_evidently.layout import METRIC_PREFIX, Json
from xdl_evidently.readings import Reading, audit_readings, fleet_readings, status_counts
from xdl_monitor.results import AuditResult, digest
from xdl_monitor.results.redaction import content_hash

_RESULT_PREFIX = "evidently:metric_result_v2:"
_COUNTED_STATUSES = "SUCCESS", "WARNING", "FAIL", "ERROR"


@dataclass(frozen=True)
class Snapshot:
    """What one project holds of an audit: the numbers to plot, and a page."""

    audit: AuditResult
    readings: Sequence[Reading]
    page: Sequence[Json]

    @classmethod
    def for_model(cls, audit: AuditResult, status: ModelStatus) -> Self:
        readings = [*audit_readings(audit, status), *status_counts(audit, status)]
        page = widgets.page(audit, status)
        if drifts := column_drifts(audit):
            readings += drift_readings(drifts)
            page.append(drift_table(drifts))
        return cls(audit, readings, page)

    @classmethod
    def for_fleet(cls, audit: AuditResult, status: ModelStatus) -> Self:
        return cls(audit, fleet_readings(audit), widgets.signpost(audit, status))

    def to_json(self, date: datetime) -> Json:
        """Return what Evidently stores. Its metadata has a hash of all the rest, as `content`."""
        results = {_config(reading)["metric_id"]: _result(reading) for reading in self.readings}
        tests = [test for result in results.values() for test in result.get("tests", ())]
        content: Json = {
            "report": {"items": []},
            "name": None,
            "timestamp": date.isoformat(),
            "tags": sorted({finding.kind for finding in formatting.faults(self.audit.findings)}),
            "metric_results": results,
            "top_level_metrics": list(results),
            "widgets": self.page,
            "tests_widgets": _test_widgets(tests) if tests else [],
        }
        metadata = {
            "model": self.audit.name,
            "model_version": self.audit.model.version,
            "audit": self.audit.id,
            "revision": str(self.audit.revision),
            "content": content_hash(json.dumps(content))[:8],
        }
        return content | {"metadata": {key: value for key, value in metadata.items() if value}}


def _config(reading: Reading) -> Json:
    params = {"type": METRIC_PREFIX + reading.metric, **reading.fields}
    return {"metric_id": digest(params)[:32], "params": params}


def _result(reading: Reading) -> Json:
    config = _config(reading)

    def part(kind: str, param: Json, **content: object) -> Json:
        return {
            "type": _RESULT_PREFIX + kind,
            "display_name": " ".join([reading.title, *param.values()]),
            "metric_value_location": {"metric": config, "param": param},
            **content,
        }

    def each(values: Mapping[str, float], key: str) -> Json:
        return {name: part("SingleValue", {key: name}, value=v) for name, v in values.items()}

    if not isinstance(reading.value, Mapping):
        return part("SingleValue", {}, value=reading.value, tests=_tests(reading, config))
    if reading.metric == "DriftedColumnsCount":
        return part("CountValue", {}, **each(reading.value, "value_type"))
    return part("ByLabelValue", {}, values=each(reading.value, "label"))


def _tests(reading: Reading, config: Json) -> list[Json]:
    if reading.test is None:
        return []
    description = f"{reading.title}: {reading.test.description}"
    rest = {"description": description, "metric_config": config, "test_config": {}}
    return [asdict(reading.test) | rest]


def _test_widgets(tests: Sequence[Json]) -> list[Json]:
    statuses = [test["status"] for test in tests]
    counts = {status: str(statuses.count(status)) for status in _COUNTED_STATUSES}
    listed = [
        {"title": t["name"], "description": t["description"], "state": state.lower(), "groups": []}
        for t, state in zip(tests, statuses, strict=True)
    ]
    suite = layout.widget("test_suite", "", params={"v2_test": True, "tests": listed})
    return [layout.counter(counts, v2_test=True), suite]
