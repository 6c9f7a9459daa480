"""Describes what changed in a period: findings, the model, accuracy, importance and settings."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import Any

from xdl_dashboards.report.content import ReportedFinding, SettingChange
from xdl_dashboards.report.period import Period
from xdl_dashboards.wording import formatting, measure_text
from xdl_monitor.results import AuditResult
from xdl_monitor.results.wording import count, quoted_word, series

_MAX_NAMED = 3
_COSTS_ACCURACY = ("inputs", "shortcut", "performance", "segments")
_PLANNED = ("traffic.sample", "explain.", "anchors.", "budget.queries")
"""The settings that an audit's work plan fills in, unless a file sets them."""


def setting_changes(
    audits: Sequence[AuditResult], dates: Mapping[str, datetime]
) -> tuple[SettingChange, ...]:
    """List each setting that differs between one audit and the next.

    The model's version is left out, since it changes without an edit of the audit file.
    """
    changes = []
    for previous, audit in pairwise(audits):
        old, new, date = _settings_of(previous), _settings_of(audit), dates[audit.id]
        if _reads_other_columns_of_a_reference(previous, audit):
            # A hash covers only the model's features, so these two cannot be compared.
            old, new = flatten(previous.settings), flatten(audit.settings)
        changes += [
            SettingChange(audit=audit.id, at=date, key=key, before=old.get(key), after=new.get(key))
            for key in sorted({*old, *new} - {"model.version"})
            if old.get(key) != new.get(key) and not _is_planned(key, previous, audit)
        ]
    return tuple(changes)


def _is_planned(key: str, *audits: AuditResult) -> bool:
    """Return whether the audits chose this amount of work themselves, as from a time budget."""
    return key.startswith(_PLANNED) and all(a.origins and key not in a.origins for a in audits)


def _settings_of(audit: AuditResult) -> dict[str, Any]:
    """Return the settings, with a hash for the reference, since a new one moves the baseline."""
    reference = audit.inputs and audit.inputs.reference
    return flatten(audit.settings) | {"reference.source": reference and f"rows {reference[:12]}"}


def _reads_other_columns_of_a_reference(previous: AuditResult, audit: AuditResult) -> bool:
    have_references = all(one.inputs and one.inputs.reference for one in (previous, audit))
    return have_references and previous.model.features != audit.model.features


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Flatten nested settings into one mapping with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        is_table = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if is_table else {prefix + key: value}
    return flat


def describe_changes(
    period: Period,
    before: AuditResult,
    latest: AuditResult,
    findings: Sequence[ReportedFinding],
    settings: Sequence[SettingChange],
) -> Iterator[str]:
    """Yield a sentence for each thing that may have changed from `before` to `latest`."""
    start = min(audit.at for audit in period.audits)
    faults = [finding for finding in formatting.faults(findings) if finding.cause is None]
    raised = sum(finding.since >= start for finding in faults)
    resolved = sum(finding.state == "resolved" for finding in faults)
    yield f"Findings: {raised or 'none'} new, and {resolved or 'none'} resolved."
    if dates := sorted({audit.at for audit in period.audits if audit.is_new_model}):
        often = f" {len(dates)} times, last" if len(dates) > 1 else ""
        yield f"The model changed{often} in the window that ended on {dates[-1]:%Y-%m-%d}."
    else:
        yield "The model is the same."
    if before.accuracy and latest.accuracy and before.accuracy[0].name == latest.accuracy[0].name:
        yield _change_in_accuracy(before, latest)
    then, now = (_top_features(audit) for audit in (before, latest))
    if then and now and {*then} != {*now}:
        yield f"It relied most on {series(then)}, and now on {series(now)}."
    elif now:
        yield f"It {'still ' if then else ''}relies most on {series(now)}."
    keys = list(dict.fromkeys(change.key for change in settings))
    if len(keys) > _MAX_NAMED:
        keys[_MAX_NAMED:] = [count(len(keys) - _MAX_NAMED, "other")]
    yield f"Settings changed: {series(keys)}." if keys else "No setting was changed."


def _change_in_accuracy(before: AuditResult, latest: AuditResult) -> str:
    """Set the figure beside those that give it meaning, so that a wobble reads as no recovery."""
    old, new = before.accuracy[0], latest.accuracy[0]
    spelled = partial(measure_text.accuracy_value, new)
    when = f"the audit of {before.window}" if before.window.until else "the earlier audit"
    against = [f"{spelled(old.value)} in {when}"]
    reference = latest.validation and latest.validation.reference
    if approved := reference and reference.measure(new.name):
        against.insert(0, f"{spelled(approved.value)} on the reference")
    name = measure_text.measure_name(new.name)
    told = f"{name} is {spelled(new.value)}, against {series(against)}."
    is_better = ((new.value or 0) > (old.value or 0)) != new.name.endswith("error")
    is_harmed = any(f.kind in _COSTS_ACCURACY for f in formatting.faults(latest.all_findings()))
    if is_better and is_harmed and spelled(old.value) != spelled(new.value):
        return f"{told} That is no recovery: the latest audit still finds a fault."
    return told


def _top_features(audit: AuditResult) -> list[str]:
    names = [item.feature for item in audit.importance[:_MAX_NAMED] if item.importance]
    return list(map(quoted_word, names)) if audit.traffic_kind == "text" else names
