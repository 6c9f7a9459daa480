"""The findings on one audit's page: a line each at the top, and a card each with its evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdl_dashboards.finding_evidence import evidence_for
from xdl_dashboards.report.blocks import (
    Block,
    Card,
    Facts,
    Fold,
    Paragraph,
    Section,
    Span,
    Text,
    badge,
)
from xdl_dashboards.report.sections import checks, measures
from xdl_dashboards.report.sections.evidence import evidence_cards
from xdl_dashboards.wording import consequences, formatting, measure_text
from xdl_monitor.results import AuditResult, EventKind, Evidence, Finding, TrackedFinding

_MAX_LISTED = 8
_NEWS: dict[EventKind, str] = {
    "opened": "new",
    "reopened": "back again",
    "worsened": "worse",
    "lapsed": "no longer accepted",
}
_SEVERITIES = {
    "critical": "Critical: it does much harm, so act now.",
    "warning": "Warning: the harm is smaller or less certain, so look into it.",
    "info": "Note: worth knowing, and no alarm.",
}
_KEY = (
    "Figures come from a sample of rows. A range in brackets, or an interval, holds the values "
    "that the true figure may well have: the narrower, the surer. The prediction error is the "
    "average squared miss, so large misses count most."
)


@dataclass(frozen=True)
class Item:
    """A finding on an audit's page. `tracked` has its history, if there is a store."""

    result: AuditResult
    finding: Finding
    tracked: TrackedFinding | None
    evidence: Sequence[Evidence]

    @property
    def is_in_audit(self) -> bool:
        """False for a finding that is still open, though this audit did not raise it."""
        return self.finding in self.result.all_findings()

    @property
    def badges(self) -> list[str | Span]:
        marks: list[str] = [self.finding.severity]
        if tracked := self.tracked:
            events = (e.event for e in tracked.history[::-1] if e.audit == self.result.id)
            news = [_NEWS[event] for event in events if event in _NEWS]
            marks += [tracked.state] if tracked.decision else news[:1]
        return [part for mark in marks for part in (badge(mark), " ")]


def items(result: AuditResult, known: Sequence[Finding]) -> list[Item]:
    """Return the audit's findings and the `known` ones that are unresolved, accepted ones last."""
    tracked = {f.id: f for f in known if isinstance(f, TrackedFinding)}
    own = {finding.id: finding for finding in result.all_findings()}
    unresolved = (f for f in tracked.values() if f.state != "resolved" and not f.cause)
    ids = dict.fromkeys(finding.id for finding in (*unresolved, *result.findings))
    found: list[Item] = []
    for key in ids:
        evidence = evidence_for(own[key], result) if key in own else []
        unseen = [block for block in evidence if not any(block in item.evidence for item in found)]
        found.append(Item(result, own.get(key) or tracked[key], tracked.get(key), unseen))
    return found


def in_brief(items: Sequence[Item], known: Sequence[Finding]) -> list[Block]:
    """Return a line for each of the first findings and for those resolved, and a key to them."""
    lines = [Paragraph(_line(item), "point") for item in items[:_MAX_LISTED]]
    if rest := items[_MAX_LISTED:]:
        more = formatting.severity_counts(item.finding for item in rest)
        lines.append(Paragraph(Span(f"Also {more}.", "link", _anchor(rest[0])), "point"))
    tracked = (finding for finding in known if isinstance(finding, TrackedFinding))
    if over := [f for f in tracked if f.state == "resolved" and not f.cause]:
        text = f" No longer found: {consequences.labels(over)}."
        lines.append(Paragraph([badge("resolved"), text], "point"))
    severities = {item.finding.severity for item in items}
    key = " ".join(meaning for name, meaning in _SEVERITIES.items() if name in severities)
    return [*lines, Paragraph(key, "quiet")] if key else [*lines]


def evidence_shown(items: Sequence[Item]) -> list[Evidence]:
    """Return the evidence that the cards have, so that it need not be drawn again."""
    effects = ((e, item.result) for item in items if item.is_in_audit for e in item.finding.effects)
    of_effects = (block for effect in effects for block in evidence_for(*effect))
    return [*(block for item in items for block in item.evidence), *of_effects]


def section(items: Sequence[Item]) -> Section:
    blocks: list[Block] = [Paragraph(_KEY, "quiet"), *map(_full_card, items)]
    return Section("findings", "Findings", blocks if items else [])


def short_card(item: Item) -> Card:
    """Return a finding's card without how it was measured, or since when."""
    return _card(item, _facts(item))


def _full_card(item: Item) -> Card:
    details = Fold("How this was measured", _details(item), is_printed=True)
    return _card(item, [("Since when", _since(item)), *_facts(item)], details)


def _card(item: Item, facts: Sequence[tuple[str, Text]], *last: Block) -> Card:
    finding = item.finding
    blocks: list[Block] = [Paragraph(finding.body)] if finding.body else []
    blocks += [*evidence_cards(item.evidence), Facts(facts)]
    if finding.effects:
        blocks.append(Paragraph(Span("It also explains", "bold")))
        blocks += [_effect(effect, item) for effect in finding.effects]
    is_accepted = item.tracked is not None and item.tracked.state == "accepted"
    tone = "" if is_accepted else finding.severity
    return Card([*item.badges, finding.title], [*blocks, *last], tone, _anchor(item))


def _anchor(item: Item) -> str:
    return f"finding-{item.finding.id}"


def _line(item: Item) -> Text:
    line = [*item.badges, Span(item.finding.title, "link", _anchor(item))]
    if item.tracked:
        line.append(Span(f" Since {consequences.onset(item.tracked)}.", "quiet"))
    return line


def _effect(effect: Finding, item: Item) -> Block:
    title: Text = [badge(effect.severity), " ", effect.title]
    blocks: list[Block] = [Paragraph(effect.body)] if effect.body else []
    blocks += evidence_cards(evidence_for(effect, item.result) if item.is_in_audit else ())
    return Fold(title, blocks, id=f"effect-{effect.id}") if blocks else Paragraph(title, "point")


def _facts(item: Item) -> list[tuple[str, Text]]:
    finding, tracked = item.finding, item.tracked
    facts = {
        "How much": " ".join(consequences.extent(finding, finding.summary)),
        "How sure": consequences.certainty(tracked or finding),
        "What to do": finding.advice,
        "Decision": _decision(tracked) if tracked else "",
    }
    return [(label, text) for label, text in facts.items() if text]


def _since(item: Item) -> str:
    if item.tracked is None:
        return f"Seen in {item.result.window}. One audit alone cannot tell when it began."
    since = consequences.since(item.tracked)
    return since if item.is_in_audit else f"{since} {formatting.old_figures(item.tracked)}"


def _decision(finding: TrackedFinding) -> str:
    if not (event := finding.decision):
        return ""
    until = f", until {event.until:%Y-%m-%d}" if event.until else ""
    made = f"{finding.state.capitalize()} by {event.by} on {event.at:%Y-%m-%d}{until}."
    return f"{made} {event.why or ''}".strip()


def _details(item: Item) -> list[Block]:
    finding = item.finding
    check = next((check for check in item.result.checks if check.name == finding.kind), None)
    if check is None:
        return [Paragraph(f"{measure_text.evidence(finding)}. Finding {finding.id}.")]
    origin: Text = [f"Finding {finding.id}, of the check ", checks.name_or_link(check), "."]
    return [*measures.behind(finding, check), Paragraph(origin, "quiet")]
