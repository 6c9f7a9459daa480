"""Writes an alert's title and lines: what, how sure, since when, what to do, where to look."""

import shlex

from xdl_alerts.truncation import Line, Priority, clip
from xdl_dashboards.wording import consequences, measure_text, topics
from xdl_monitor.results import Alert, TrackedFinding
from xdl_monitor.results.wording import printable

MAX_NAME_SIZE = 80
MAX_SUBJECT_SIZE = 200
# The title and the advice of each operational alert, which is about the audits and has no finding,
# and the command to start with.
_OPERATIONAL_ALERTS = {
    "failed": (
        "the audit failed",
        "Mend the cause. Until then, a fault in the model could go unnoticed. A schedule tries "
        "the window again, and `xdl backfill` does so at once.",
        "audit",
    ),
    "no_traffic": (
        "there was no new traffic to audit",
        "Check that the model is serving, and that its log is being written. Until then, nothing "
        "new is checked.",
        "audit",
    ),
    "rejected": (
        "many rows could not be used",
        "Mend the log, or the audit file's description of it. The verdict leaves those rows out.",
        "audit",
    ),
    "store_lost": (
        "the store's history is gone",
        "Check store.url, and restore the store from a backup.",
        "history",
    ),
    "undelivered": (
        "something was not delivered",
        "Mend the cause. What is still waiting is tried again with the next audit.",
        "publish",
    ),
    "inconclusive": (
        "for a week, audits could not check for {topic}",
        "Give the audit what it lacks, such as more rows or outcomes. Until then, silence about "
        "this does not mean that all is well.",
        "audit",
    ),
    "test": ("this is a trial alert", "Nothing. Alerts reach this channel.", ""),
}
_PURPOSES = {
    "audit": "To see how it stands",
    "history": "To see what is left",
    "publish": "To send it",
}


def title(alert: Alert) -> str:
    name = clip(alert.name, MAX_NAME_SIZE)
    if alert.finding is None:
        topic = topics.looked_for(alert.check or "")
        return printable(f"{name}: {_OPERATIONAL_ALERTS[alert.event][0].format(topic=topic)}")
    news = clip(alert.finding.title.removesuffix("."), MAX_SUBJECT_SIZE)
    return printable(f"[{_title_tag(alert)}] {name}: {news}")


def lines(alert: Alert, report: str | None) -> list[Line]:
    """Return the lines of an alert's body, each with its priority."""
    if alert.finding is None:
        content = _operational_lines(alert)
    elif alert.event == "resolved":
        content = [
            Line(f"This is over. {alert.reason}".rstrip(), Priority.NEWS),
            Line(f"What it was: {alert.finding.summary}", Priority.DETAIL),
            Line(f"When: {consequences.since(alert.finding)}", Priority.DETAIL),
            Line("What to do: Nothing.", Priority.ADVICE),
        ]
    else:
        content = _finding_lines(alert, alert.finding)
    content += [Line(f"Report: {report}", Priority.LINK)] if report else []
    return [
        Line(printable(line.text), line.priority)
        for line in (*content, _id_line(alert))
        if line.text
    ]


def brief_title(alert: Alert) -> str:
    """Return an ASCII title without the subject, for a channel that refused the full one."""
    name = printable(clip(alert.name, MAX_NAME_SIZE)).encode("ascii", "replace").decode()
    what = f"a {alert.finding.kind} finding" if alert.finding else alert.event.replace("_", " ")
    return f"[{_title_tag(alert)}] {name}: {what}"


def brief_lines(alert: Alert) -> list[Line]:
    # The file's path is left out too, as it may be what the channel refused.
    command = f"xdl findings FILE {alert.finding.id}" if alert.finding else "xdl audit FILE"
    return [
        Line(f"This channel refused the whole message. Run {command}", Priority.NEWS),
        _id_line(alert),
    ]


def command(verb: str, alert: Alert) -> str:
    """Return an `xdl` command on the alert's audit file, and on its finding if it has one."""
    finding = [alert.finding.id] if alert.finding else []
    return shlex.join(["xdl", verb, alert.file or "FILE", *finding])


def _title_tag(alert: Alert) -> str:
    # A finding that worsened after a person's decision has a reason, and may keep its severity.
    worse = f"{alert.severity}, worse" if alert.reason else f"now {alert.severity}"
    return {"worsened": worse, "resolved": "resolved"}.get(alert.event, alert.severity)


def _id_line(alert: Alert) -> Line:
    finding = f", finding {alert.finding.id}" if alert.finding else ""
    return Line(f"Alert {alert.id}{finding}", Priority.ID)


def _operational_lines(alert: Alert) -> list[Line]:
    _, advice, verb = _OPERATIONAL_ALERTS[alert.event]
    first, *more = alert.reason.split("\n")
    return [
        Line(first, Priority.NEWS),
        *(Line(text, Priority.DETAIL) for text in more),
        Line(f"When: The data of {alert.window}." if alert.window.until else "", Priority.DETAIL),
        Line(f"What to do: {advice}", Priority.ADVICE),
        Line(verb and f"{_PURPOSES[verb]}: {command(verb, alert)}", Priority.HINT),
    ]


def _finding_lines(alert: Alert, finding: TrackedFinding) -> list[Line]:
    reach = consequences.in_brief(finding, f"{finding.summary} {finding.advice}")
    return [
        Line(finding.summary, Priority.NEWS),
        Line(_why_again(alert, finding), Priority.ADVICE),
        Line(reach, Priority.DETAIL),
        Line(f"When: {consequences.since(finding)}", Priority.DETAIL),
        Line(f"How sure: {consequences.certainty(finding)}", Priority.DETAIL),
        Line(f"What to do: {finding.advice}", Priority.ADVICE),
        Line(f"To see more: {command('findings', alert)}", Priority.DETAIL),
        Line(f"To say that you are on it: {command('ack', alert)}", Priority.HINT),
        Line(
            f"Details: the {finding.kind} check. {measure_text.evidence(finding)}.", Priority.HINT
        ),
    ]


def _why_again(alert: Alert, finding: TrackedFinding) -> str:
    """Say why a finding that is not new alerts now."""
    if alert.event == "worsened":
        return f"Why now: It has grown worse. {alert.reason or 'It was only a warning.'}"
    if alert.reason:
        return f"Why now: {alert.reason}"
    return "Why now: It had ended, and is back." if finding.state == "reopened" else ""
