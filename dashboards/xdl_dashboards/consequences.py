"""Says briefly how far a finding reaches: its other features, its harm and its effects."""

from collections.abc import Sequence

from xdl_dashboards import formatting
from xdl_monitor.results import Finding, Impact
from xdl_monitor.results.wording import percent, series

_MAX_NAMED = 5


def label(finding: Finding) -> str:
    """Name a finding, as in "shortcut (promo)"."""
    return f"{finding.kind} ({formatting.subject(finding)})"


def labels(findings: Sequence[Finding]) -> str:
    """Name the first few findings, and count the rest."""
    return _first_few([label(finding) for finding in findings])


def extent(finding: Finding, shown: str = "") -> list[str]:
    """Return a sentence on the related features and one on the harm, where there are any.

    A harm is left out if the text that is already `shown` gives its figure.
    """
    sentences = [f"Also about: {_first_few(finding.related)}."] if finding.related else []
    impact, figures = finding.impact or Impact(), []
    if impact.decisions:
        figures.append((percent(impact.decisions), "of decisions changed"))
    if impact.loss_added and impact.loss_added > 0:
        # `percent` is for shares, and a loss can more than double.
        added = percent(impact.loss_added) if impact.loss_added < 1 else f"{impact.loss_added:,.0%}"
        figures.append((added, "added to the loss"))
    harms = [f"{figure} {what}" for figure, what in figures if f" {figure}" not in shown]
    return [*sentences, f"Harm: {series(harms)}."] if harms else sentences


def in_brief(finding: Finding, shown: str = "") -> str:
    """Return the finding's extent and the names of its effects, or nothing if it has neither."""
    effects = [f"Effects: {labels(finding.effects)}."] if finding.effects else []
    return " ".join([*extent(finding, shown), *effects])


def described(finding: Finding) -> str:
    """Return the finding's summary, followed by what `in_brief` gives."""
    return f"{finding.summary} {in_brief(finding, finding.summary)}".rstrip()


def _first_few(names: Sequence[str]) -> str:
    if len(names) > _MAX_NAMED:
        names = [*names[: _MAX_NAMED - 1], f"{len(names) - _MAX_NAMED + 1} others"]
    return series(names)
