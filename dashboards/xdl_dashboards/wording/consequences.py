"""Says briefly how far a finding reaches, since when, and how sure it is."""

from collections.abc import Sequence
from itertools import takewhile

from xdl_dashboards.wording import formatting, topics
from xdl_monitor.results import Finding, Impact, TrackedFinding, Window
from xdl_monitor.results.wording import (
    auc_moved,
    loss_moved,
    number,
    percent,
    series,
    subject_label,
    with_interval,
)
from xdl_monitor.store.severity import is_borderline

_MAX_NAMED = 5


def label(finding: Finding) -> str:
    """Name a finding, as in "misplaced reliance on promo"."""
    return topics.finding_name(finding.kind, _subject(finding), finding.qualifier)


def _subject(finding: Finding) -> str:
    if finding.about == "word":
        return subject_label(finding.subject, finding.about)
    return finding.shown_subject


def labels(findings: Sequence[Finding]) -> str:
    """Name the first few findings, and count the rest."""
    return _first_few([label(finding) for finding in findings])


def extent(finding: Finding, shown: str = "") -> list[str]:
    """Return a sentence each on the related features, the harm, and what retraining would do.

    A bare figure is left out if the text that is already `shown` gives it.
    """
    impact = finding.impact or Impact()
    return [
        *_related(finding),
        *_harms(finding, impact, shown),
        *_retraining(finding, impact, shown),
    ]


def in_brief(finding: Finding, shown: str = "") -> str:
    """Return the finding's extent and the names of its effects, or nothing if it has neither."""
    effects = [f"It also explains {labels(finding.effects)}."] if finding.effects else []
    return " ".join([*extent(finding, shown), *effects])


def at_a_glance(finding: Finding, shown: str = "") -> str:
    """Return `in_brief` for a screen with several findings: one figure for each consequence."""
    impact = finding.impact or Impact()
    harms = _harms(finding, impact, shown)
    if impact.decisions_in_window and _is_about_reliance(finding):
        harms = [*_in_all(finding), f"About {_out_of_all(impact)} rest on {_named(finding)}."]
    elif impact.decisions_in_window and finding.kind == "inputs":  # its summary has the share
        harms = [*_in_all(finding), f"It changed about {_out_of_all(impact)}."]
    retraining = _retraining(finding, impact.model_copy(update={"auc_change": None}), shown)
    effects = [f"It also explains {_effects_in_brief(finding.effects)}."] if finding.effects else []
    return " ".join([*_related(finding), *harms, *effects, *retraining])


def _out_of_all(impact: Impact) -> str:
    affected = impact.decisions_in_window or 0
    total = f"{roughly(affected / impact.decisions)} " if impact.decisions else ""
    return f"{roughly(affected)} of the audited window's {total}answers"


def _effects_in_brief(effects: Sequence[Finding]) -> str:
    """Name the effects. Segments have long names, so the shortest stands for them all."""
    segments = [effect for effect in effects if effect.kind == "segments"]
    others = [effect for effect in effects if effect.kind != "segments"]
    if len(segments) < 2:
        return labels([*others, *segments])  # last, or the next name reads as one more condition
    example = min(map(_subject, segments), key=len)
    errors = f"extra errors in {len(segments)} kinds of row, such as where {example}"
    return _first_few([*map(label, others), errors])


def described(finding: Finding) -> str:
    """Return the finding's summary, followed by what `in_brief` gives."""
    return f"{finding.summary} {in_brief(finding, finding.summary)}".rstrip()


def since(finding: TrackedFinding) -> str:
    """Say in which data a finding was first and last seen."""
    first, last = map(formatting.moment, (finding.since, finding.last_seen))
    window = Window(since=finding.onset, until=finding.since)
    rows = f"from {window}" if finding.onset < finding.since else f"up to {first}"
    latest = "" if first == last else f" Last seen in the data up to {last}."
    return f"First seen in the data {rows}.{latest}"


def onset(finding: TrackedFinding) -> str:
    """Return the day that goes after "since"."""
    return f"{finding.onset:%Y-%m-%d}"


def certainty(finding: Finding, windows: int = 1) -> str:
    """Say how far chance is ruled out, and whether other rows bore the finding out.

    `windows` is the number of separate windows that showed it, in a report on a period.
    """
    sentence = _against_chance(finding)
    if windows > 1:
        return f"{sentence} It was seen in {windows} separate windows of this period."
    if _is_confirmed(finding):
        return f"{sentence} A later audit found the same in newer data."
    return sentence


def _against_chance(finding: Finding) -> str:
    if finding.severity == "info":
        return "This is a note for you to judge, and no alarm."
    if finding.interval is None or finding.threshold is None:
        return "It has no margin of error to go by."
    low, high = finding.interval
    if low is not None and high is not None and low < finding.threshold < high:
        return "Not sure: it is within its margin of error of the alarm limit."
    excess = "the gap is" if finding.conditions else "it is past the alarm limit by"
    if is_borderline(finding.model_copy(update={"effects": ()})):
        return f"Fairly sure: {excess} more than its margin of error."
    return f"Very sure: {excess} over twice its margin of error."


def _is_confirmed(finding: Finding) -> bool:
    if not isinstance(finding, TrackedFinding) or finding.severity == "info":
        return False
    since_opening = takewhile(lambda event: event != finding.opening, finding.history[::-1])
    return any(event.event == "confirmed" for event in since_opening)


def _related(finding: Finding) -> list[str]:
    return [f"It also concerns {_first_few(finding.related)}."] if finding.related else []


def _harms(finding: Finding, impact: Impact, shown: str) -> list[str]:
    """Give the harm, the figure to go by first."""
    in_all, decisions = _in_all(finding), _decisions(finding, impact, shown)
    return [*in_all, *decisions] if in_all else [*decisions, *_loss_added(impact, shown)]


def _in_all(finding: Finding) -> list[str]:
    """Give the fall in performance that it explains. That is measured, and the rest estimated."""
    falls = (e.impact for e in formatting.faults(finding.effects) if e.kind == "performance")
    if not (rise := next((impact.loss_added for impact in falls if impact), None)):
        return []
    size = f"{percent(rise)} higher than" if rise < 1 else f"{number(1 + rise, 2)} times what"
    return [f"The figure to go by: with this fault, the prediction error is {size} it was."]


def _decisions(finding: Finding, impact: Impact, shown: str) -> list[str]:
    if not impact.decisions:
        return []
    share = percent(impact.decisions)
    if not impact.decisions_in_window and f" {share}" in shown:
        return []
    phrase = f"It changed {share} of answers"
    if finding.conditions:  # nothing changed a segment's decisions
        phrase = f"Its extra mistakes are {share} of all answers"
    elif _is_about_reliance(finding):
        phrase = f"Without {_named(finding)}, {share} of answers would change"
    rows = f", about {_rows(impact)} in the window" if impact.decisions_in_window else ""
    return [f"{phrase}{rows}."]


def _is_about_reliance(finding: Finding) -> bool:
    """Whether it counts the decisions that rest on a feature, not those that a fault changed."""
    return finding.kind != "inputs" and finding.about != "model" and not finding.conditions


def _rows(impact: Impact) -> str:
    rows = impact.decisions_in_window or 0
    return with_interval(rows, impact.decisions_in_window_interval, roughly)


def _loss_added(impact: Impact, shown: str) -> list[str]:
    """Leave it out beside the effect of retraining, which is the better estimate of it."""
    if (added := impact.loss_added or 0) <= 0 or impact.loss_change is not None:
        return []
    if added >= 1:  # a share of the error is easier to picture than a rise of several times
        return [f"It causes {percent(added / (1 + added))} of the prediction error."]
    figure = percent(added)
    return [] if f" {figure}" in shown else [f"It adds {figure} to the prediction error."]


def _retraining(finding: Finding, impact: Impact, shown: str) -> list[str]:
    if impact.loss_change is None:
        return []
    # A broken column is to be mended, so retraining is worth a word only if it would help.
    if finding.kind == "inputs" and ((impact.loss_change_interval or (0, 0))[1] or 0) >= 0:
        return []
    changes = [loss_moved(impact.loss_change, impact.loss_change_interval)]
    if changes[0] in shown:
        return []
    if impact.auc_change is not None:
        changes.append(auc_moved(impact.auc_change, impact.auc_change_interval))
    # A "not" would otherwise seem to govern both.
    joiner = ", and would " if changes[0].startswith("not ") else " and "
    # A leaked outcome makes the logged loss better than the model's really is.
    opening = "On the logged values, retraining" if finding.kind == "leak" else "Retraining"
    return [f"{opening} without {_it(finding)} would {joiner.join(changes)}."]


def _it(finding: Finding) -> str:
    return "them" if finding.related or finding.about == "model" else "it"


def _named(finding: Finding) -> str:
    is_many = _it(finding) == "them"
    return "these features" if is_many else subject_label(finding.subject, finding.about)


def roughly(rows: float) -> str:
    """Write a count to two significant digits."""
    return f"{float(f'{rows:.2g}'):,.0f}"


def _first_few(names: Sequence[str]) -> str:
    if len(names) > _MAX_NAMED:
        names = [*names[: _MAX_NAMED - 1], f"{len(names) - _MAX_NAMED + 1} others"]
    if len(names) > 1 and any(" and " in name for name in names):  # or they would run together
        return f"{'; '.join(names[:-1])}; and {names[-1]}"
    return series(names)
