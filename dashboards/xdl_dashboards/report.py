"""One audit as a self-contained HTML page."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from xdl_dashboards import charts, phrases
from xdl_monitor.results import AuditResult, CheckResult, Measure, wording

_FEATURES_CHARTED = 20


def render_report(result: AuditResult) -> str:
    environment = Environment(
        loader=PackageLoader("xdl_dashboards"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        result=result,
        phrases=phrases,
        wording=wording,
        charts=charts,
        importance=result.importance[:_FEATURES_CHARTED],
        flagged={finding.subject for finding in result.findings},
        anchor_of={anchor.row: anchor for anchor in result.anchors},
        deciding_measures=_deciding_measures,
    )


def _deciding_measures(check: CheckResult) -> list[list[Measure]]:
    """The measures that were judged by an interval, grouped by name, with the flagged first."""
    groups: dict[str, list[Measure]] = {}
    for measure in sorted(check.measures, key=lambda measure: measure.verdict != "flagged"):
        if measure.verdict and measure.interval:
            groups.setdefault(measure.name, []).append(measure)
    return [group[:_FEATURES_CHARTED] for group in groups.values()]
