"""A result in a few lines, for `print` and a Python prompt."""

from collections import defaultdict
from typing import TYPE_CHECKING

from xdl_monitor.results.wording import as_item, count, printable

if TYPE_CHECKING:
    from xdl_monitor.results.audit import AuditResult

_MAX_FINDINGS = 3
_MAX_FEATURES = 5
_MAX_LINE = 120


def in_brief(result: "AuditResult") -> str:
    rows, findings = count(result.rows.sampled, "row"), count(len(result.findings), "finding")
    status = "" if result.status == "complete" else f" ({result.status.replace('_', ' ')})"
    lines = [f"AuditResult {result.name!r}{status}: {findings} in {rows}"]
    lines += [f"  {f.severity} ({f.kind}): {f.title}" for f in result.findings[:_MAX_FINDINGS]]
    if rest := result.findings[_MAX_FINDINGS:]:
        lines.append(f"  and {len(rest)} more in .findings")
    names = defaultdict(list)
    for check in result.applicable_checks:
        names[result.shown_status(check)].append(check.name)
    lines += [f"  {status}: {', '.join(names[status])}" for status in sorted(names)]
    if used := [item.feature for item in result.importance[:_MAX_FEATURES] if item.importance]:
        items = (as_item(feature, result.traffic_kind) for feature in used)
        lines.append(f"  relies most on: {', '.join(items)}")
    if result.warnings:
        lines.append(f"  {count(len(result.warnings), 'caveat')} in .warnings")
    return "\n".join(map(_shortened, map(printable, lines)))


def _shortened(line: str) -> str:
    return line if len(line) <= _MAX_LINE else line[: _MAX_LINE - 1] + "…"
