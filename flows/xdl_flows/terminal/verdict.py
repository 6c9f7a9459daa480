"""Prints the one-screen summary of an audit that `xdl audit` ends with."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from xdl_dashboards import consequences, formatting
from xdl_flows.terminal.console import STYLES, plain
from xdl_monitor.results import AuditResult, CheckResult, Finding
from xdl_monitor.results.wording import count, percent

_MAX_FINDINGS = 3
_MAX_NOTES = 5
_MAX_FEATURES = 5
# A reason for skipping may end with the setting to add, as in "... (traffic.label)."
_TRAILING_SETTING = re.compile(r"\((\w+\.\w+)\)\.$")
_NO_BASELINE = "There is no baseline yet: set reference.source"


def show_verdict(
    result: AuditResult, known: Collection[str] = (), accepted: Collection[str] = ()
) -> None:
    """Print an audit's headline, findings and check statuses, and what the model relies on.

    A note whose id is `known` was told by an earlier audit, and is only named. So is a fault whose
    id is `accepted`, which leaves room for those that nobody has decided on.
    """
    console = Console()
    excused = [finding for finding in formatting.faults(result.findings) if finding.id in accepted]
    worst = next((f.severity for f in result.findings if f not in excused), "")  # worst first
    headline = formatting.headline(result) + (f" ({len(excused)} accepted)" if excused else "")
    console.print(plain(f"{result.name}: {headline}", STYLES.get(worst, "bold")))
    console.print(plain(formatting.scope(result), "dim"), end="\n\n")
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for section in (
        _finding_rows(result, known, excused),
        _check_rows(result),
        _behaviour_rows(result),
    ):
        if section and grid.row_count:
            grid.add_row()
        for label, text in section:
            grid.add_row(plain(label, STYLES.get(label, "dim")), text)
    console.print(grid)


def _finding_rows(
    result: AuditResult, known: Collection[str], accepted: Sequence[Finding]
) -> list[tuple[str, Text]]:
    """Return rows for the top faults, the new notes, the names of the rest, and the caveats."""
    findings = [finding for group in result.findings_by_subject().values() for finding in group]
    faults = [finding for finding in formatting.faults(findings) if finding not in accepted]
    notes = [finding for finding in findings if finding.severity == "info"]
    rows = [_finding_row(finding) for finding in faults[:_MAX_FINDINGS]]
    if remaining := faults[_MAX_FINDINGS:]:
        rows.append((f"{len(remaining)} more", plain(consequences.labels(remaining))))
    if accepted:
        rows.append(("accepted", plain(consequences.labels(accepted), "dim")))
    new = [note for note in notes if note.id not in known]
    # A note may be a question, which is no use without the advice on how to answer it.
    rows += [("info", plain(n.summary) + plain(f" {n.advice}", "dim")) for n in new[:_MAX_NOTES]]
    if remaining := new[_MAX_NOTES:]:
        rows.append((f"{len(remaining)} more", plain(consequences.labels(remaining))))
    if told := [note for note in notes if note.id in known]:
        rows.append(("info", plain(f"Noted before: {consequences.labels(told)}.", "dim")))
    return [*rows, *(("caveat", plain(text, "yellow")) for text in formatting.all_caveats(result))]


def _finding_row(finding: Finding) -> tuple[str, Text]:
    text = plain(finding.summary)
    if reach := consequences.at_a_glance(finding, finding.summary):
        text += Text("\n") + plain(reach, "dim")
    return finding.severity, text


def _check_rows(result: AuditResult) -> list[tuple[str, Text]]:
    """Return a row for each status, with the reasons of the checks that gave no verdict."""
    rows: list[tuple[str, Text]] = []
    for status in ("flagged", "failed", "inconclusive", "noted", "passed", "skipped"):
        checks = [c for c in result.applicable_checks if result.shown_status(c) == status]
        if status == "skipped" and checks:
            rows.append((status, Text("\n").join(map(plain, _why_skipped(checks)))))
        elif status == "inconclusive":
            rows += [(status, plain(c.name) + plain(f"  {c.reason}", "dim")) for c in checks]
        elif checks:
            rows.append((status, plain(", ".join(map(_name_with_unsettled_count, checks)))))
    return rows


def _why_skipped(checks: list[CheckResult]) -> list[str]:
    """Group skipped checks by reason: the setting that it names, or else its first sentence."""
    names = defaultdict(list)
    for check in checks:
        setting = _TRAILING_SETTING.search(check.reason)
        reason = f"Needs {setting[1]}." if setting else formatting.first_sentence(check.reason)
        if reason.startswith(_NO_BASELINE):
            reason = "No baseline yet (reference.source)."
        names[reason].append(check.name)
    return [f"{', '.join(skipped)}: {reason}" for reason, skipped in names.items()]


def _name_with_unsettled_count(check: CheckResult) -> str:
    """Return a check's name, with how many of its subjects had an inconclusive measure."""
    unsettled = {(m.subject, m.qualifier) for m in check.measures if m.verdict == "inconclusive"}
    return f"{check.name} ({len(unsettled):,} unsettled)" if unsettled else check.name


def _behaviour_rows(result: AuditResult) -> list[tuple[str, Text]]:
    """Return rows for the top features and the rule book: the anchors that cover most traffic."""
    rows = []
    if result.importance:
        top = [item for item in result.importance[:_MAX_FEATURES] if item.importance]
        names = ", ".join(f"{item.feature} {item.importance:.2f}" for item in top)
        doubt = " (unreliable)" if result.has_unreliable_explanations else ""
        rows.append(("relies on", plain((names or "no feature") + doubt)))
    if rules := result.rule_book_anchors():
        covered = percent(result.rule_book.coverage)
        extent = f"{covered} of the traffic in {count(len(rules), 'rule')}. The widest:"
        rows.append(("rule book", plain(f"{extent} {rules[0].summary}")))
    elif result.anchors:
        rows.append(("rule book", plain(formatting.anchor_outcomes(result))))
    return rows
