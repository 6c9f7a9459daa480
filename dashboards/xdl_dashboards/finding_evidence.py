"""Chooses, from a check's evidence, what to show beside one of its findings."""

from collections import Counter

import numpy as np

from xdl_monitor.results import AuditResult, Distribution, Evidence, Finding, TableEvidence
from xdl_monitor.results.evidence import subject_of
from xdl_monitor.results.wording import number, percent

_MAX_BLOCKS = 3
_MAX_PAIRS = 2
_MAX_VALUES = 6
_QUANTILES = {"One in ten is under": 0.1, "Half are under": 0.5, "One in ten is over": 0.9}
# The faults of the `inputs` check that show in how a column's values are spread.
_SEEN_IN_NUMBERS = ("changed_units", "swapped_values")
_SEEN_IN_CATEGORIES = ("renamed_values", "filled_values", "swapped_values")


def evidence_for(finding: Finding, result: AuditResult) -> list[Evidence]:
    """Return the first blocks that are not about another feature or protected attribute."""
    subjects = None, *finding.subjects, finding.qualifier  # a proxy's qualifier is its attribute
    of_check = (b for check in result.checks if check.name == finding.kind for b in check.evidence)
    blocks = [block for block in of_check if subject_of(block) in subjects]
    # Real rows beside their exemplars show the fault. That check's tables are about its method.
    pairs = [
        block.model_copy(update={"pairs": block.pairs[:_MAX_PAIRS]})
        for block in blocks
        if block.kind == "pairs"
    ]
    examples = [result.shown_features[s] for s in finding.subjects if s in result.shown_features]
    return [*(pairs or blocks)[:_MAX_BLOCKS], *examples[:1], *_values_then_and_now(finding, result)]


def _values_then_and_now(finding: Finding, result: AuditResult) -> list[TableEvidence]:
    if finding.about == "input":
        return _traits_then_and_now(finding.subject, result)
    periods = result.distributions_before, result.distributions
    both = [one for period in periods for one in period if one.name == finding.subject]
    kinds = {type(one.values[0]) for one in both}
    if finding.kind != "inputs" or len(both) != len(periods):
        return []
    if kinds == {str} and finding.measure in _SEEN_IN_CATEGORIES:
        then, now = map(_shares, both)
        change = {name: abs(then.get(name, 0) - now.get(name, 0)) for name in then | now}
        names = sorted(change, key=change.__getitem__, reverse=True)[:_MAX_VALUES]
        rows = [(name, percent(then.get(name, 0)), percent(now.get(name, 0))) for name in names]
    elif kinds == {float} and finding.measure in _SEEN_IN_NUMBERS:
        rows = [
            (name, _quantile(both[0], q), _quantile(both[1], q)) for name, q in _QUANTILES.items()
        ]
    else:
        return []
    title = f"The values of {finding.subject}"
    return [TableEvidence(title=title, columns=("", "Then", "Now"), rows=tuple(rows))]


def _traits_then_and_now(subject: str, result: AuditResult) -> list[TableEvidence]:
    before = {one.name: one for one in result.distributions_before}
    rows = [
        (now.name.removeprefix(f"{subject} ").capitalize(), _usual(before[now.name]), _usual(now))
        for now in result.distributions
        if now.name.startswith(f"{subject} ") and now.name in before
    ]
    note = "Eight in ten rows lie within each range."
    table = TableEvidence(
        title=f"Traits of the {subject} input",
        note=note,
        columns=("", "Then", "Now"),
        rows=tuple(rows),
    )
    return [table] if rows else []


def _usual(distribution: Distribution) -> str:
    """Give the commonest names, or the range of most numbers."""
    if isinstance(distribution.values[0], str):
        commonest = Counter(_shares(distribution)).most_common(2)
        return ", ".join(f"{name} {percent(share)}" for name, share in commonest)
    return " to ".join(dict.fromkeys(_quantile(distribution, share) for share in (0.1, 0.9)))


def _shares(distribution: Distribution) -> dict[str, float]:
    total = sum(distribution.counts)
    tally = zip(distribution.values, distribution.counts, strict=True)
    return {str(value): rows / total for value, rows in tally}


def _quantile(distribution: Distribution, share: float) -> str:
    cumulative = np.cumsum(distribution.counts)
    value = distribution.values[int(np.searchsorted(cumulative, share * cumulative[-1]))]
    return number(float(f"{value:.3g}"))
