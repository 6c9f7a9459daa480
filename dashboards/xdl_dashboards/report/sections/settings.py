"""The sections on settings: those in force, where each came from, and how they changed."""

import json
from collections.abc import Sequence
from typing import Any

from xdl_dashboards.report.blocks import Block, Fold, Paragraph, Section, Span, Table, Text
from xdl_dashboards.report.content import Report, SettingInForce
from xdl_dashboards.report.settings_in_force import (
    DEFAULT,
    UNKNOWN,
    WORKED_OUT,
    recorded_settings,
)
from xdl_monitor.results import AuditResult

_NO_FILE = (DEFAULT, WORKED_OUT, UNKNOWN)
_WORKED_OUT_NOTE = (
    f"A value from “{WORKED_OUT}” was worked out from the model, the log or the time budget."
)


def for_audit(result: AuditResult) -> Section:
    table = _table("Setting", recorded_settings(result))
    return Section(
        "settings", "Settings", [Fold("The settings in force", [table], is_printed=True)]
    )


def for_period(report: Report) -> Section:
    if not report.latest:
        return Section("settings", "Settings", [])
    blocks: list[Block] = [
        Paragraph("Each audit reads its thresholds before it sees any data, and records them."),
        *_changes(report, report.latest),
    ]
    foreign = tuple(f"checks.{c.name}." for c in report.latest.checks if not c.is_applicable)
    shown = [setting for setting in report.settings if not setting.key.startswith(foreign)]
    policy = [setting for setting in shown if setting.key.startswith(("policy.", "checks."))]
    others = [setting for setting in shown if setting not in policy]
    written = [setting for setting in others if setting.origin not in _NO_FILE]
    blocks.append(_table("Policy and thresholds of the latest audit", policy))
    if written:
        blocks.append(_table("Its other settings", written))
    if report.settings_today:
        blocks.append(_table("Locations and channels today", report.settings_today))
        blocks.append(Paragraph("Paths are given from the audit file's folder.", "quiet"))
    unwritten = _table("Setting", [setting for setting in others if setting not in written])
    blocks.append(Fold("Other settings", [unwritten, Paragraph(_WORKED_OUT_NOTE, "quiet")]))
    return Section("settings", "Settings and their changes", blocks)


def _changes(report: Report, latest: AuditResult) -> list[Block]:
    rows = [
        [f"{edit.at:%Y-%m-%d}", edit.audit, edit.key, _format(edit.before), _format(edit.after)]
        for edit in report.setting_changes
    ]
    if not rows:
        return [Paragraph("No setting was changed in this period.")]
    table = Table(["From", "Audit", "Setting", "Was", "Became"], rows)
    if latest.settings["traffic"]["kind"] == "table":
        return [table]
    return [table, Paragraph("Numbers of rows and queries also follow the time budget.", "quiet")]


def _table(title: str, settings: Sequence[SettingInForce]) -> Table:
    rows: list[list[Text]] = [
        [s.key, _format(s.value), Span(s.origin, "quiet") if s.origin in _NO_FILE else s.origin]
        for s in settings
    ]
    return Table([title, "Value", "From"], rows)


def _format(value: Any) -> str:
    if value in (None, []):
        return "not set"
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
