"""Holds findings as they are while a broken column changes the model's answers.

A check that passes on such rows says nothing of the model: one that gives everybody the same answer
has no gap between groups. So the audit may raise or worsen a finding, but not excuse one.
"""

from collections.abc import Sequence
from datetime import datetime

from xdl_monitor.results import AuditResult, Finding
from xdl_monitor.results.broken_inputs import what_they_did
from xdl_monitor.store.clearing import why_moot
from xdl_monitor.store.finding_state import FindingState, Transition


def needs_sound_inputs(finding: Finding, live: Sequence[AuditResult]) -> bool:
    """Return whether only the model's answers can clear it. A column is cleared by its values."""
    return finding.kind != "inputs" and not all(why_moot(finding, result) for result in live)


def is_muted(before: FindingState | None, now: Finding) -> bool:
    """Return whether an unresolved fault is reported as a mere note."""
    was_fault = before is not None and before.state != "resolved" and before.is_at_least("warning")
    return was_fault and now.severity == "info"


def hold(transition: Transition, broken: Sequence[str], at: datetime, *, is_news: bool) -> None:
    """Keep a finding as it is. Its history says why, if that `is_news`."""
    transition.update(is_held=True, last_held=at)
    if is_news:
        transition.add_event(
            "held",
            f"{what_they_did(broken)}, so no audit can clear this finding until they are mended "
            "or accepted.",
        )


def keep_ordinary_windows(transition: Transition, before: FindingState | None) -> None:
    """Leave this audit out of the windows that tell whether a gap between groups has worsened."""
    windows = transition.tracked.windows
    if windows and before and before.windows and before.state != "resolved":
        transition.update(windows=before.windows.model_copy(update={"latest": windows.latest}))
