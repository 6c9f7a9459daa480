"""Names each check and its findings in words that need no manual. A plugin's keeps its own name."""

from typing import NamedTuple


class _Topic(NamedTuple):
    looks_for: str
    finding: str


_TOPICS = {
    "replay": _Topic("a mismatch with production", "answers unlike production's"),
    "inputs": _Topic("broken inputs", "suspect values in {}"),
    "forbidden": _Topic("forbidden inputs", "use of {}"),
    "shortcut": _Topic("misleading features", "misplaced reliance on {}"),
    "performance": _Topic("worse predictions", "worse predictions"),
    "segments": _Topic("pockets of errors", "errors where {}"),
    "leak": _Topic("leaked outcomes", "possible leak through {}"),
    "proxy": _Topic("stand-ins for protected traits", "{} as a stand-in"),
    "drift": _Topic("shifts in reliance", "changed reliance on {}"),
    "disparity": _Topic("gaps between groups", "unequal results by {}"),
    "confounding": _Topic("leaning on protected traits", "leaning on {}"),
    "faithfulness": _Topic("unreliable explanations", "unreliable explanations"),
    "attention": _Topic("misleading attention", "misleading attention"),
}


def looked_for(check: str) -> str:
    """Say what a check looks for, such as "broken inputs"."""
    return _TOPICS[check].looks_for if check in _TOPICS else f"{check} findings"


def finding_name(kind: str, subject: str, qualifier: str | None = None) -> str:
    """Name a finding for a list, such as "misplaced reliance on promo"."""
    name = _TOPICS[kind].finding.format(subject) if kind in _TOPICS else f"{kind}: {subject}"
    if not qualifier:
        return name
    return f"{name} for {qualifier}" if kind == "proxy" else f"{name} ({qualifier})"


def name_by_subject(kind: str, subject: str) -> str:
    """Name a finding by its subject alone. A segment's is a noun, such as "high hours"."""
    return f"errors in rows with {subject}" if kind == "segments" else finding_name(kind, subject)
