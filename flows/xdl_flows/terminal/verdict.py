"""Prints the summary of an audit that `xdl audit` ends with."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from xdl_dashboards.wording import consequences, formatting, measure_text, rule_text, topics
from xdl_flows.terminal.console import STYLES, command, tell
from xdl_flows.terminal.table import Cell, cell, command_cell, print_table
from xdl_monitor.results import AuditResult, CheckResult, Finding, TrackedFinding
from xdl_monitor.results.checks import NOTHING_TESTED
from xdl_monitor.results.wording import as_item, likely, series
from xdl_monitor.store.severity import pressing_first

_MAX_IN_FULL = 3
_MAX_TITLES = 8
_MAX_NOTES = 5
_MAX_FEATURES = 5
# A reason for skipping may end with the setting to add, as in "... (traffic.label)."
_TRAILING_SETTING = re.compile(r"\((\w+\.\w+)\)\.$")
_NO_BASELINE = "There is no baseline yet"
_CHANGES = {"opened": "new", "reopened": "back", "worsened": "worse", "resolved": "resolved"}

_Row = tuple[str, Cell]


@dataclass(frozen=True)
class Tracking:
    """What the store adds to a result. `audits` are the ids of those that this run recorded."""

    file: str = ""
    findings: Mapping[str, TrackedFinding] = field(default_factory=dict)
    audits: Collection[str] = ()
    accepted: Collection[str] = ()

    def change(self, finding: Finding) -> str:
        """Return what this run did to a finding, such as "new", or nothing if it is as it was."""
        history = self.findings[finding.id].history if finding.id in self.findings else ()
        events = (event.event for event in history[::-1] if event.audit in self.audits)
        return next((_CHANGES[event] for event in events if event in _CHANGES), "")

    def is_old(self, finding: Finding) -> bool:
        return finding.id in self.findings and not self.change(finding)


def show_verdict(result: AuditResult, tracking: Tracking | None = None) -> None:
    """Print an audit's headline, its findings, what else was looked for, and how the model does.

    A note that an earlier audit told is only named. So is an accepted fault, which leaves room for
    those that nobody has decided on.
    """
    tracking = tracking or Tracking()
    findings = [finding for group in result.findings_by_subject().values() for finding in group]
    accepted = [f for f in formatting.faults(findings) if f.id in tracking.accepted]
    faults = [f for f in formatting.faults(findings) if f not in accepted]
    if all(fault.id in tracking.findings for fault in faults):
        faults.sort(key=lambda fault: pressing_first(tracking.findings[fault.id]))
    changes = Counter(filter(None, map(tracking.change, faults))) + Counter(accepted=len(accepted))
    tell(_headline(result, changes), STYLES[faults[0].severity] if faults else "bold")
    tell(f"Checked {formatting.scope(result)}", "dim")
    sections = [
        *([_in_full(finding, result, tracking)] for finding in faults[:_MAX_IN_FULL]),
        _other_faults(faults[_MAX_IN_FULL:], accepted, tracking),
        _notes([finding for finding in findings if finding.severity == "info"], tracking),
        [("caveat", cell(text, "yellow")) for text in formatting.all_caveats(result)],
        _checks(result),
        [*_accuracy(result), *_behaviour(result)],
    ]
    rows = [row for section in sections if section for row in (("", []), *section)]
    print_table([(cell(label, STYLES.get(label, "dim")), text) for label, text in rows])


def _headline(result: AuditResult, changes: Counter[str]) -> str:
    """Return the verdict, with how many findings are new or accepted right after their count."""
    counts, stop, rest = formatting.headline(result).partition(". ")
    news = ", ".join(f"{number} {change}" for change, number in changes.items())
    return f"{result.name}: {counts}{news and f' ({news})'}{stop}{rest}"


def _in_full(finding: Finding, result: AuditResult, tracking: Tracking) -> _Row:
    text = _title(finding, tracking, "bold") + cell(finding.body)
    text += cell(consequences.at_a_glance(finding, f"{finding.summary} {finding.advice}"))
    text += cell(_fall(finding, result), "bold")
    text += cell(f"What to do: {finding.advice}")
    if finding.id in tracking.findings:
        text += command_cell(command("findings", tracking.file, finding.id))
    return finding.severity, text


def _fall(finding: Finding, result: AuditResult) -> str:
    """Spell out a fall that the finding explains. A word or a mark may look too slight for it."""
    fall = next((e for e in formatting.faults(finding.effects) if e.kind == "performance"), None)
    if fall is None or result.traffic_kind == "table":
        return ""
    reference = result.validation and result.validation.reference
    now = next(iter(result.accuracy), None)
    if not (now and reference and (then := reference.measure(now.name))):
        return fall.summary
    before, after = (measure_text.accuracy_value(now, one.value) for one in (then, now))
    return f"{measure_text.measure_name(now.name)} is {after}, against {before} on the reference."


def _title(finding: Finding, tracking: Tracking, style: str = "") -> Cell:
    if tracking.is_old(finding):
        onset = consequences.onset(tracking.findings[finding.id])
        return cell(f"Since {onset}: {finding.title}", style)
    change = tracking.change(finding)
    return cell(f"{change.upper()}: {finding.title}" if change else finding.title, style)


def _other_faults(
    remaining: Sequence[Finding], accepted: Sequence[Finding], tracking: Tracking
) -> list[_Row]:
    rows: list[_Row] = [(f.severity, _title(f, tracking)) for f in remaining[:_MAX_TITLES]]
    if unnamed := remaining[_MAX_TITLES:]:
        rows.append((f"{len(unnamed)} more", cell(consequences.labels(unnamed))))
    if remaining and tracking.file:
        rows.append(("", command_cell(command("findings", tracking.file))))
    if accepted:
        rows.append(("accepted", cell(consequences.labels(accepted), "dim")))
    ended = [f for f in formatting.faults(tracking.findings.values()) if f.cause is None]
    if ended := [f for f in ended if f.state == tracking.change(f) == "resolved"]:
        rows.append(("resolved", cell(consequences.labels(ended))))
    return rows


def _notes(notes: Sequence[Finding], tracking: Tracking) -> list[_Row]:
    new = [note for note in notes if not tracking.is_old(note)]
    # A note may be a question, which is no use without the advice on how to answer it.
    rows = [("note", cell(note.summary) + cell(note.advice, "dim")) for note in new[:_MAX_NOTES]]
    if remaining := new[_MAX_NOTES:]:
        rows.append((f"{len(remaining)} more", cell(consequences.labels(remaining))))
    if told := [note for note in notes if tracking.is_old(note)]:
        rows.append(("note", cell(f"Noted before: {consequences.labels(told)}.", "dim")))
    return rows


def _checks(result: AuditResult) -> list[_Row]:
    """Say what was looked for and not found, and what could not be. Findings tell the rest."""
    by_status = defaultdict(list)
    for check in result.applicable_checks:
        by_status["untested" if check.is_untested else check.status].append(check)
    rows: list[_Row] = []
    if failed := by_status["failed"]:
        rows.append(("failed", cell(f"The search for {_looked_for(failed)}.")))
    noted = {finding.kind for finding in result.all_findings()}
    if passed := [check for check in by_status["passed"] if check.name not in noted]:
        rows.append(("passed", cell(f"No sign of {_looked_for(passed, 'or')}.")))
    for check in by_status["inconclusive"]:
        rows.append(("unsure", cell(f"{_looked_for([check]).capitalize()}: {check.reason}")))
    if partly := [c for c in passed if any(m.verdict == "inconclusive" for m in c.measures)]:
        rows.append(("unsure", cell(f"Some tests for {_looked_for(partly)} could not tell.")))
    for check in by_status["untested"]:
        why = check.reason.removeprefix(NOTHING_TESTED)
        rows.append(("untested", cell(f"{_looked_for([check]).capitalize()}: {why}")))
    if skipped := by_status["skipped"]:
        rows.append(("skipped", _why_skipped(skipped)))
    return rows


def _looked_for(checks: Sequence[CheckResult], joiner: str = "and") -> str:
    return series((topics.looked_for(check.name) for check in checks), joiner)


def _why_skipped(checks: Sequence[CheckResult]) -> Cell:
    """Group skipped checks by reason: the setting that it names, or else its first sentence."""
    by_reason = defaultdict(list)
    for check in checks:
        setting = _TRAILING_SETTING.search(check.reason)
        reason = f"set {setting[1]}." if setting else formatting.first_sentence(check.reason)
        if reason.startswith(_NO_BASELINE):
            reason = "set reference.source, or audit a later window."
        by_reason[reason].append(check)
    lines: Cell = []
    for reason, alike in by_reason.items():
        sought = _looked_for(alike)
        lead = f"To look for {sought}" if reason.startswith("set ") else sought.capitalize()
        lines += cell(f"{lead}: {reason}")
    return lines


def _accuracy(result: AuditResult) -> list[_Row]:
    if len(result.accuracy) < 2:
        return []
    own, constant, *_ = result.accuracy

    def spelled(value: float | None) -> str:
        return measure_text.accuracy_value(own, value)

    figure, doubt = spelled(own.value), likely(own.interval, spelled)
    if result.model.classes:
        text = f"{figure} right{doubt}. Always guessing the commonest outcome gets"
    else:
        text = f"Off by {figure} on average{doubt}. Always guessing the median is off by"
    return [("accuracy", cell(f"{text} {spelled(constant.value)}."))]


def _behaviour(result: AuditResult) -> list[_Row]:
    """Return rows for the top features, and for the rules that cover most traffic."""
    rows: list[_Row] = []
    if importance := (result.week or result).importance:
        used = (item.feature for item in importance[:_MAX_FEATURES] if item.importance)
        top = [as_item(feature, result.traffic_kind) for feature in used]
        names = f"{top[0]} most, then {series(top[1:])}" if top[1:] else "".join(top)
        doubt = " (unreliable)" if result.has_unreliable_explanations else ""
        rows.append(("relies on", cell(f"{names or 'No feature'}{doubt}.")))
    if result.anchors:
        rule = max(result.rule_book_anchors(), key=lambda rule: rule.coverage or 0, default=None)
        widest = f" The widest: {rule_text.row_rule(rule)}" if rule else ""
        rows.append(("rules", cell(rule_text.book_extent(result) + widest)))
    return rows
