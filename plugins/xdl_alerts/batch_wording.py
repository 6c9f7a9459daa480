"""Writes the one message that tells of a column in several models."""

from xdl_alerts.truncation import Line, Priority, clip
from xdl_alerts.wording import MAX_NAME_SIZE, MAX_SUBJECT_SIZE, command
from xdl_dashboards.wording import consequences
from xdl_monitor.results import Alert
from xdl_monitor.results.wording import printable, series
from xdl_monitor.store.batches import Batch, broken_columns


def title(batch: Batch) -> str:
    columns = clip(series(sorted(broken_columns(*batch.alerts))), MAX_SUBJECT_SIZE)
    return printable(f"[{_tag(batch)}] {len(batch.alerts)} models: suspect values in {columns}")


def lines(batch: Batch) -> list[Line]:
    """Return the lines of a message's body: the models, what to do, and then each model's news."""
    alerts = sorted(batch.alerts, key=lambda alert: (alert.severity != "critical", alert.name))
    columns = series(sorted(broken_columns(*alerts)))
    names = series([clip(alert.name, MAX_NAME_SIZE) for alert in alerts])
    if batch.worst.event == "resolved":
        news, advice = f"The fault in {columns} is over, for {names}.", "Nothing."
    else:
        news = f"{columns} broke in {names}."
        advice = "Look first at the source that these models share. It may be one fault."
    content = [Line(news, Priority.NEWS), Line(f"What to do: {advice}", Priority.ADVICE)]
    for alert in alerts:
        content.append(Line(_account(alert), Priority.DETAIL))
        if alert.event != "resolved":
            content.append(Line(f"To see more: {command('findings', alert)}", Priority.HINT))
        if report := batch.reports.get(alert.id):
            priority = Priority.LINK if alert is alerts[0] else Priority.HINT
            content.append(Line(f"Report on {alert.name}: {report}", priority))
    content.append(Line(f"Alert {batch.id}", Priority.ID))
    return [Line(printable(line.text), line.priority) for line in content]


def brief_title(batch: Batch) -> str:
    return f"[{_tag(batch)}] {len(batch.alerts)} models: an inputs finding"


def brief_lines(batch: Batch) -> list[Line]:
    findings = " ".join(alert.finding.id for alert in batch.alerts if alert.finding)
    return [
        Line("This channel refused the whole message. Run xdl findings FILE...", Priority.NEWS),
        Line(f"Findings {findings}", Priority.DETAIL),
        Line(f"Alert {batch.id}", Priority.ID),
    ]


def _tag(batch: Batch) -> str:
    return "resolved" if batch.worst.event == "resolved" else batch.worst.severity


def _account(alert: Alert) -> str:
    finding = alert.finding
    assert finding is not None
    if alert.event == "resolved":
        return f"{alert.name} (finding {finding.id}): {alert.reason}"
    level = f"{alert.severity}, worse" if alert.event == "worsened" else alert.severity
    also = f"It also explains {consequences.labels(finding.effects)}." if finding.effects else ""
    sentences = finding.summary, alert.reason, also, consequences.since(finding)
    return f"{alert.name} ({level}, finding {finding.id}): {' '.join(filter(None, sentences))}"
