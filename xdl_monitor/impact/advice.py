"""What follows from a finding's impact, in sentences that go after its check's advice."""

from xdl_monitor.checks.proxy.wording import Units
from xdl_monitor.checks.shared.groups import Attribute
from xdl_monitor.results import Finding, GroupGap, Impact, Stopgap
from xdl_monitor.results.causes import came_loose
from xdl_monitor.results.impact import REMOVED
from xdl_monitor.results.wording import likely, loss_moved, series, subject_label

BROKEN_KINDS = ("inputs", "shortcut")
"""The kinds of finding that say that today's values of the feature are not to be trusted."""


def with_likely_cause(finding: Finding) -> Finding:
    """Put the sign of a faulty join in a shortcut's title, and first in its advice."""
    if not (clue := _wrong_rows(finding)):
        return finding
    title = f"{finding.title.removesuffix('.')}, and its values may be on the wrong rows."
    advice = f"{clue.advice} If that is sound, {finding.advice[0].lower()}{finding.advice[1:]}"
    return finding.model_copy(update={"summary": f"{title} {finding.body}", "advice": advice})


def advice_on(finding: Finding, impact: Impact) -> str:
    """Say whether removing the features is worth it, or what it means where that is no choice."""
    low, high = impact.loss_change_interval or (None, None)
    if low is None or high is None:
        return ""
    helps, hurts = high < 0, low > 0
    is_many = bool(finding.related) or finding.about == "model"
    label = subject_label(finding.subject, finding.about)
    name, it = ("these features", "them") if is_many else (label, "it")
    is_free = f"Removing {it} has no clear cost in accuracy."
    match finding.kind:
        case "leak":  # a question's own advice says as much
            unreal = "Accuracy that comes from a leak was never real, so losing it is no cost."
            return unreal if hurts and finding.is_at_least("warning") else ""
        case "forbidden":
            costs = f"Removing {it} costs accuracy, but that does not make {it} allowed."
            return f"{costs if hurts else is_free} {_meanwhile(name, impact.stopgap)}".rstrip()
        case "proxy" | "confounding":
            return f"Weigh that against what removing {it} would cost." if hurts else is_free
    stopgap = impact.stopgap
    if stopgap and (stopgap.loss_change_interval[1] or 0) >= 0:
        stopgap = None
    if helps:
        can_mend = finding.kind == "inputs" or _wrong_rows(finding)
        when = "If mending will take long, retraining" if can_mend else "Retraining"
        verdict = f"{when} without {name} is worth it."
    elif finding.kind == "inputs":  # mending the column is the plain remedy
        return _meanwhile(name, stopgap)
    else:
        verdict = f"Retraining without {name} would {'not' if hurts else 'not clearly'} help."
    return f"{verdict} {_meanwhile(name, stopgap)}".rstrip()


def advice_on_gap(gap: GroupGap, attribute: Attribute) -> str:
    """Say what retraining without a proxy, and without all of them, would leave of the gap."""
    units, sentences = Units(gap.output, gap.size), list[str]()
    higher, lower = map(attribute.group_label, (gap.higher, gap.lower))
    for without in gap.without:
        left = f"about {units.amount(without.size)}{likely(without.interval, units.bare)}"
        if without.loss_change is not None:
            left += f", and {loss_moved(without.loss_change, without.loss_change_interval)}"
        names = series(without.features)
        sentences.append(
            f"Without {names} together, it would leave {left}."
            if sentences
            else f"Retraining without {names} would take the gap between {higher} and {lower} "
            f"from {units.bare(gap.size)} to {left}."
        )
    return " ".join(sentences)


def _meanwhile(name: str, stopgap: Stopgap | None) -> str:
    if stopgap is None:
        return ""
    gain = loss_moved(stopgap.loss_change, stopgap.loss_change_interval)
    if stopgap.value == REMOVED:
        return f"Meanwhile, taking {name} out of each text before it is scored would {gain}."
    return (
        f"Meanwhile, you can switch {name} off by giving the model one fixed value for it in every "
        f"row. Of those tried, “{stopgap.value}” is best, and would {gain}."
    )


def _wrong_rows(finding: Finding) -> Finding | None:
    """Return a shortcut's effect which says that the same column no longer fits the others."""
    own = (
        e for e in finding.effects if finding.kind == "shortcut" and e.subject == finding.subject
    )
    return next((effect for effect in own if came_loose(effect, finding)), None)
