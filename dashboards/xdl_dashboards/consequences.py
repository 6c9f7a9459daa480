"""Says briefly how far a finding reaches: its other features, its harm and its effects."""

from collections.abc import Sequence

from xdl_dashboards import formatting
from xdl_monitor.results import Finding
from xdl_monitor.results.wording import percent, series

_MAX_NAMED = 5


def label(finding: Finding) -> str:
    """Name a finding, as in "shortcut (promo)"."""
    return f"{finding.kind} ({formatting.subject(finding)})"


def labels(findings: Sequence[Finding]) -> str:
    """Name the first few findings, and count the rest."""
    return _first_few([label(finding) for finding in findings])


def extent(finding: Finding) -> list[str]:
    """Return a sentence on the related features and one on the harm, where there are any."""
    sentences = [f"Also about: {_first_few(finding.related)}."] if finding.related else []
    harms = []
    if finding.harm and finding.harm.decisions:
        harms.append(f"{percent(finding.harm.decisions)} of decisions changed")
    if finding.harm and (loss := finding.harm.loss) and loss > 0:
        # `percent` is for shares, and a loss can more than double.
        harms.append(f"{percent(loss) if loss < 1 else f'{loss:,.0%}'} added to the loss")
    return [*sentences, f"Harm: {series(harms)}."] if harms else sentences


def in_brief(finding: Finding) -> str:
    """Return the finding's extent and the names of its effects, or nothing if it has neither."""
    effects = [f"Effects: {labels(finding.effects)}."] if finding.effects else []
    return " ".join([*extent(finding), *effects])


def described(finding: Finding) -> str:
    """Return the finding's summary, followed by what `in_brief` gives."""
    return f"{finding.summary} {in_brief(finding)}".rstrip()


def _first_few(names: Sequence[str]) -> str:
    if len(names) > _MAX_NAMED:
        names = [*names[: _MAX_NAMED - 1], f"{len(names) - _MAX_NAMED + 1} others"]
    return series(names)
