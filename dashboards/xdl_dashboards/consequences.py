"""Says briefly how far a finding reaches: its other features, its impact and its effects."""

from collections import Counter
from collections.abc import Sequence

from xdl_dashboards import formatting
from xdl_monitor.results import Finding, Impact
from xdl_monitor.results.wording import auc_moved, loss_moved, percent, series, with_interval

_MAX_NAMED = 5


def label(finding: Finding) -> str:
    """Name a finding, as in "shortcut (promo)"."""
    return f"{finding.kind} ({formatting.subject(finding)})"


def labels(findings: Sequence[Finding]) -> str:
    """Name the first few findings, and count the rest."""
    return _first_few([label(finding) for finding in findings])


def extent(finding: Finding, shown: str = "") -> list[str]:
    """Return a sentence each on the related features, the harm, and what retraining would do.

    A bare figure is left out if the text that is already `shown` gives it.
    """
    impact = finding.impact or Impact()
    return [*_related(finding), *_harms(finding, impact, shown), *_retraining(finding, impact)]


def in_brief(finding: Finding, shown: str = "") -> str:
    """Return the finding's extent and the names of its effects, or nothing if it has neither."""
    effects = [f"Effects: {labels(finding.effects)}."] if finding.effects else []
    return " ".join([*extent(finding, shown), *effects])


def at_a_glance(finding: Finding, shown: str = "") -> str:
    """Return `in_brief` for a screen with several findings: one figure for each consequence."""
    impact = finding.impact or Impact()
    harms = _harms(finding, impact, shown)
    if impact.decisions_in_window and _is_about_reliance(finding):
        harms = [f"Decisions that rest on {_it(finding)}: about {_rows(impact)}."]
    elif impact.decisions_in_window and finding.kind == "inputs":  # its summary has the share
        harms = [f"Decisions changed in the window: about {_rows(impact)}."]
    retraining = _retraining(finding, impact.model_copy(update={"auc_change": None}))
    sentences = [*_related(finding), *harms, *retraining]
    if finding.effects:
        kinds = Counter(effect.kind for effect in finding.effects)
        names = (
            label(e) if kinds[e.kind] == 1 else f"{e.kind} ({kinds[e.kind]})"
            for e in finding.effects
        )
        sentences.append(f"Effects: {_first_few(list(dict.fromkeys(names)))}.")
    return " ".join(sentences)


def described(finding: Finding) -> str:
    """Return the finding's summary, followed by what `in_brief` gives."""
    return f"{finding.summary} {in_brief(finding, finding.summary)}".rstrip()


def _related(finding: Finding) -> list[str]:
    return [f"Also about: {_first_few(finding.related)}."] if finding.related else []


def _harms(finding: Finding, impact: Impact, shown: str) -> list[str]:
    harms = [*_decisions(finding, impact, shown), *_loss_added(impact, shown)]
    return [f"Impact: {series(harms)}."] if harms else []


def _decisions(finding: Finding, impact: Impact, shown: str) -> list[str]:
    if not impact.decisions:
        return []
    # Nothing changed a segment's decisions. They are wrong more often than others like them.
    fate = "wrong beyond the usual" if finding.conditions else "changed"
    phrase = f"{percent(impact.decisions)} of decisions {fate}"
    if not impact.decisions_in_window:
        return [] if f" {percent(impact.decisions)}" in shown else [phrase]
    if _is_about_reliance(finding):
        phrase = f"{percent(impact.decisions)} of decisions would change without {_it(finding)}"
    return [f"{phrase}, about {_rows(impact)} in the window"]


def _is_about_reliance(finding: Finding) -> bool:
    """Whether it counts the decisions that rest on a feature, not those that a fault changed."""
    return finding.kind != "inputs" and finding.about != "model" and not finding.conditions


def _rows(impact: Impact) -> str:
    rows = impact.decisions_in_window or 0
    return with_interval(rows, impact.decisions_in_window_interval, _about)


def _loss_added(impact: Impact, shown: str) -> list[str]:
    """Leave it out beside the effect of retraining, which is the better estimate of it."""
    if (added := impact.loss_added or 0) <= 0 or impact.loss_change is not None:
        return []
    # `percent` is for shares, and a loss can more than double.
    figure = percent(added) if added < 1 else f"{added:,.0%}"
    return [] if f" {figure}" in shown else [f"{figure} added to the loss"]


def _retraining(finding: Finding, impact: Impact) -> list[str]:
    if impact.loss_change is None:
        return []
    changes = [loss_moved(impact.loss_change, impact.loss_change_interval)]
    if impact.auc_change is not None:
        changes.append(auc_moved(impact.auc_change, impact.auc_change_interval))
    # A leaked outcome makes the logged loss better than the model's really is.
    opening = "On the logged values, retraining" if finding.kind == "leak" else "Retraining"
    return [f"{opening} without {_it(finding)} would {series(changes)}."]


def _it(finding: Finding) -> str:
    return "them" if finding.related or finding.about == "model" else "it"


def _about(rows: float) -> str:
    return f"{float(f'{rows:.2g}'):,.0f}"


def _first_few(names: Sequence[str]) -> str:
    if len(names) > _MAX_NAMED:
        names = [*names[: _MAX_NAMED - 1], f"{len(names) - _MAX_NAMED + 1} others"]
    return series(names)
