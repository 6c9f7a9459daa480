"""Which finding explains which, so that one fault is reported once, with its effects under it.

The rules read only the findings. An audit applies them to its own, and the store to those of
different nights.
"""

from collections.abc import Callable, Sequence
from functools import partial

from xdl_monitor.results.checks import SEVERITIES, VOCABULARY, Finding
from xdl_monitor.results.explanations import ABSENT, PRESENT
from xdl_monitor.results.wording import presence_label

_TIES_MEASURE = "broken_ties"
"""The measure by which `inputs` sees only that a column no longer fits the others."""
_LOSS_PER_DECISION = 5.0
"""Puts harms on one scale: changing 1% of decisions can add about 5% to the loss."""
_MIN_SHARE_EXPLAINED = 0.5
"""How much of an effect's harm its causes must account for. Both figures are rough."""
_MAX_LOSS_TO_EXPLAIN = 1.0
"""Beyond a doubling, a loss says more about how accurate the model was than about the fault."""


def fold_effects(findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings that no other explains, each with the rest in its `effects`."""
    remaining = {finding.id: finding for finding in findings}
    # Reverse order of name, so that the same finding heads an outage on every night.
    for rule in _RULES:
        for effect_id in sorted(remaining, key=lambda id_: _name(remaining[id_]), reverse=True):
            causes = _causes(remaining[effect_id], list(remaining.values()), rule)
            if causes:
                _fold(remaining, effect_id, min(causes, key=_name))
    for effect_id in list(remaining):
        causes = _causes(remaining[effect_id], list(remaining.values()), _can_follow)
        if causes and _are_large_enough(causes, remaining[effect_id]):
            _fold(remaining, effect_id, max(causes, key=partial(_part_in, remaining[effect_id])))
    return list(remaining.values())


def explains(cause: Finding, effect: Finding) -> bool:
    """Return whether `effect` can be put down to `cause` alone."""
    if any(_causes(effect, [cause], rule) for rule in _RULES):
        return True
    return bool(_causes(effect, [cause], _can_follow)) and _are_large_enough([cause], effect)


def share_a_feature(one: Finding, other: Finding) -> bool:
    if "model" in (one.about, other.about):
        return False
    if (one.about == "input") != (other.about == "input"):
        return False  # a column of texts may be called as one of their words is
    return not _features(one).isdisjoint(_features(other))


def symptom_of(finding: Finding) -> str | None:
    """Return how an input broke, or None if it is another finding or a sign of any fault."""
    is_specific = finding.measure not in (_TIES_MEASURE, "refused_rows")
    return finding.measure if finding.kind == "inputs" and is_specific else None


def attributes_of(subject: str) -> set[str]:
    """Return the protected attribute of this name, or those that an intersection crosses."""
    return set(subject.split(" × "))


def size_of(finding: Finding) -> float:
    """Return a finding's harm as a share of loss added, or 0 if none was measured.

    The columns of an outage add up. Other effects are the same harm, measured again.
    """
    parts = [finding, *(effect for effect in finding.effects if effect.kind == finding.kind)]
    impacts = (part.impact for part in parts if part.impact)
    return sum(max(i.loss_added or 0, _LOSS_PER_DECISION * (i.decisions or 0)) for i in impacts)


def cost_of(finding: Finding) -> float:
    """Return the larger of a finding's harm and what retraining would win back, to order by."""
    change = (finding.impact and finding.impact.loss_change) or 0
    return max(size_of(finding), -change)


def _features(finding: Finding) -> set[str]:
    # A segment's conditions name a word or a mark by its label.
    labels = (presence_label(subject, finding.about) for subject in finding.subjects)
    return {*finding.subjects, *labels, *(condition.feature for condition in finding.conditions)}


def _causes(
    effect: Finding, findings: Sequence[Finding], rule: Callable[[Finding, Finding], bool]
) -> list[Finding]:
    """Return the findings that the rule makes causes of `effect`. A note causes only notes."""
    return [
        cause
        for cause in findings
        if cause.id != effect.id
        and (cause.is_at_least("warning") or not effect.is_at_least("warning"))
        and rule(cause, effect)
    ]


def _is_same_outage(cause: Finding, effect: Finding) -> bool:
    """Return whether both are about one broken column, or about columns that broke in one way."""
    if not cause.kind == effect.kind == "inputs":
        return False
    is_alike = cause.measure == effect.measure  # it names the symptom
    if cause.about == "input" and not is_alike:
        return False
    return share_a_feature(cause, effect) or (is_alike and cause.is_at_least("warning"))


def _is_same_fault(cause: Finding, effect: Finding) -> bool:
    """Return whether both findings describe one fault, and `cause` says it better."""
    is_shared = share_a_feature(cause, effect)
    match cause.kind, effect.kind:
        case "inputs", "shortcut":
            return is_shared and not came_loose(cause, effect)
        case "shortcut", "inputs":
            return is_shared and came_loose(effect, cause)
        case (("inputs" | "shortcut"), "drift") | ("leak", "shortcut"):
            return is_shared
        case "inputs", "segments":
            # A trait is named after its input, as in "image brightness".
            is_trait = (c.feature.startswith(f"{cause.subject} ") for c in effect.conditions)
            return is_shared or (cause.about == "input" and any(is_trait))
        case "shortcut", "segments":
            return is_shared and _accounts_for(cause, effect)
        case "segments", "shortcut":
            # Every image has each region, so a segment's errors count against those too.
            return (is_shared or effect.about == "region") and not _accounts_for(effect, cause)
        case "forbidden", "confounding":
            return is_shared
    return False


def _accounts_for(shortcut: Finding, segment: Finding) -> bool:
    """Return whether a feature fails as a whole, and not just within a segment."""
    added = [(finding.impact and finding.impact.loss_added) or 0 for finding in (shortcut, segment)]
    is_as_serious = shortcut.is_at_least("warning") or not segment.is_at_least("warning")
    # A word or a mark has no range of values of which a segment could be only a part.
    present = (c.feature for c in segment.conditions if c.value in (PRESENT, ABSENT))
    is_whole = not _features(shortcut).isdisjoint(present)
    share = 1 if shortcut.about == "region" else _MIN_SHARE_EXPLAINED
    return is_as_serious and (is_whole or added[0] >= share * added[1])


def came_loose(inputs: Finding, shortcut: Finding) -> bool:
    """Return whether one column's values look as they did, and outcomes show what it lost."""
    return (
        inputs.measure == _TIES_MEASURE and not inputs.related and shortcut.is_at_least("warning")
    )


def _is_collateral(cause: Finding, effect: Finding) -> bool:
    """Return whether a shortcut is slight beside a broken column, which distorts its test."""
    if (cause.kind, effect.kind) != ("inputs", "shortcut") or not effect.is_at_least("warning"):
        return False
    # The fewer rows that the fault reaches, the less it distorts.
    reach = (cause.impact and cause.impact.decisions) or 0
    return 0 < size_of(effect) <= reach * size_of(cause)


def _is_same_attribute(cause: Finding, effect: Finding) -> bool:
    """Return whether both are about forbidden columns of one protected attribute."""
    uses = (part for part in cause.effects if part.kind == "confounding")
    is_forbidden = cause.kind == effect.kind == "forbidden"
    return is_forbidden and any(share_a_feature(use, effect) for use in uses)


_RULES = (_is_same_outage, _is_same_fault, _is_same_attribute, _is_collateral)
"""The rules by which one finding alone explains another, in the order that they are applied."""


def _can_follow(cause: Finding, effect: Finding) -> bool:
    """Return whether `effect` is a change in the model of the sort that `cause` makes."""
    kinds = {finding.kind for finding in (cause, *cause.effects) if finding.is_at_least("warning")}
    if effect.kind == "segments":
        # A column that broke leaves its errors in segments of the others too.
        is_shortcut = cause.kind == "shortcut" and _accounts_for(cause, effect)
        if is_shortcut and cause.about in VOCABULARY:
            return True  # a word also shows in its texts' lengths, and in the words beside it
        return effect.is_at_least("warning") and ("inputs" in kinds or is_shortcut)
    if cause.about == "input" and effect.kind == "shortcut":
        return "inputs" in kinds  # each word or region is a part of what broke
    if effect.kind == "performance" and "segments" in kinds:
        return True
    return bool(kinds & {"inputs", "shortcut"}) and effect.kind in ("drift", "performance")


def _are_large_enough(causes: Sequence[Finding], effect: Finding) -> bool:
    """Return whether the causes together do enough harm or, if unmeasured, one is as severe."""
    # Where one class is rare, few decisions change however much the loss grows.
    if any((cause.kind, cause.severity) == ("inputs", "critical") for cause in causes):
        return True
    # What a new language costs cannot be measured by asking the model. Its effects are the measure.
    if any(cause.about == "input" and cause.impact is None for cause in causes):
        return True
    sizes = [_part_in(effect, cause) for cause in causes]
    if (total := sum(sizes)) and (to_explain := min(size_of(effect), _MAX_LOSS_TO_EXPLAIN)):
        if effect.kind == "performance" and effect.interval:
            to_explain = min(to_explain, effect.interval[0] or 0)  # the rest may be chance
        needed = _MIN_SHARE_EXPLAINED * to_explain
        # The largest will head the report, so many slight ones do not add up to a cause.
        return total >= needed and max(sizes) >= _MIN_SHARE_EXPLAINED * needed
    return any(cause.is_at_least(effect.severity) for cause in causes)


def _part_in(effect: Finding, cause: Finding) -> float:
    """Return a cause's harm, to set against an effect's. A segment's part in a loss is measured."""
    if (cause.kind, effect.kind) == ("segments", "performance") and cause.impact:
        return cause.impact.loss_added or size_of(cause)
    return size_of(cause)


def _fold(findings: dict[str, Finding], effect_id: str, cause: Finding) -> None:
    """Move a finding, with its own effects, under its cause."""
    effect = findings.pop(effect_id)
    effects = [*cause.effects, effect.model_copy(update={"effects": ()}), *effect.effects]
    effects.sort(key=lambda e: (e.kind != cause.kind, -SEVERITIES.index(e.severity), _name(e)))
    severity = max(cause.severity, effect.severity, key=SEVERITIES.index)
    # An outage is about all of its columns.
    joined = effect.subjects if effect.kind == cause.kind and effect.is_at_least("warning") else ()
    related = sorted({*cause.related, *joined} - {cause.subject}) if joined else cause.related
    update = {"effects": tuple(effects), "severity": severity, "related": tuple(related)}
    findings[cause.id] = cause.model_copy(update=update)


def _name(finding: Finding) -> tuple[str, str, str]:
    return finding.subject, finding.kind, finding.qualifier or ""
