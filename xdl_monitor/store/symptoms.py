"""Tells a new fault in a table's column from the one that its finding was about.

A column has one finding, whose diagnosis may waver. So only a symptom that is new since the column
was last sound starts the finding afresh.
"""

from xdl_monitor.results import Finding
from xdl_monitor.results.causes import symptom_of
from xdl_monitor.store.finding_state import FindingState, Transition


def is_another_fault(before: FindingState, now: Finding) -> bool:
    known, symptom = before.symptoms or (symptom_of(before),), symptom_of(now)
    return now.is_at_least("warning") and any(known) and symptom not in (None, *known)


def take_over(transition: Transition, before: FindingState) -> None:
    """Open a fault in place of another. Any alert stays open, and is due again for this one."""
    transition.update(state="open", symptoms=before.symptoms, has_lapsed=bool(before.announced))
    transition.update(announced=before.announced, announced_at=before.announced_at)
    transition.add_event("opened", f"This is another fault than before, which was: {before.title}")


def remember(transition: Transition, finding: Finding) -> None:
    known = transition.tracked.symptoms
    if (symptom := symptom_of(finding)) and symptom not in known:
        transition.update(symptoms=(*known, symptom))
