"""The closing sections: methods, how to verify the report, regulations and sign-off."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from xdl_dashboards.report.blocks import (
    BREAK,
    Block,
    Facts,
    Paragraph,
    Section,
    Signatures,
    Span,
    Table,
    Text,
)
from xdl_dashboards.report.content import Provision, Report
from xdl_dashboards.wording import formatting
from xdl_monitor.results.wording import count, percent

DISCLAIMER = Paragraph(
    "This index says where evidence is offered. It does not say that the model complies with "
    "anything, or that a provision applies to it. Provisions are paraphrased: read the originals."
)

_TERMS = [
    ("Feature", "One thing that the model is told: a column, a word, or a part of an image."),
    ("Audit", "One run of the checks, on a random sample of one window of production traffic."),
    ("Reference", "Rows from when the model was approved, with which the traffic is compared."),
    ("Interval", "The range in which the true value lies, allowing for the luck of the sample."),
    ("Prediction error", "The average squared miss. For probabilities, that is the Brier score."),
    (
        "Passed",
        "The evidence shows that the model is on the right side of the threshold. Performance and "
        "drift pass when there are enough rows and no sign of a change that matters, so their "
        "intervals may cross it. By default, disparity can pass while a gap in errors is "
        "unsettled. A pass of confounding rules out only a strong lean.",
    ),
    (
        "Flagged",
        "The whole interval is on the wrong side of the threshold. This raises a finding. A fall "
        "in performance and, by default, a gap in errors between groups need less: the estimate is "
        "past the threshold, and the interval shows that there is a fall or a gap.",
    ),
    ("Inconclusive", "There is too little evidence either way. This is not a pass."),
    ("Noted", "The check raised only notes, which are worth knowing and no alarm."),
    ("Untested", "The check had nothing to test, as when the policy answers its question."),
    ("Skipped", "Not assessed: the check lacks a setting or data that it needs."),
    ("LIME", "Varies a row many times, and weighs each of its parts by how the answer moves."),
    ("Erasure", "Hides the parts of a row in turn, and weighs each by how far the answer moves."),
    ("SP-LIME", "Sums those weights over rows, and picks rows that show the most between them."),
    ("Shapley values", "Split a row's score into a baseline's and a share for each feature."),
    ("Anchors", "Short if-then rules that the model follows, each proven on fresh trials."),
    (
        "xGEM",
        "Changes a row gradually until the decision switches, which gives an exemplar. A second "
        "model, the oracle, then says whether the row's protected attribute seems to have changed.",
    ),
]
_LIMITS = [
    "The checks see a sample of the logged traffic and the model's file. They do not see how the "
    "model was trained, or what is done with its answers.",
    "Figures are of the audited model's own answers, worked out again for each row. Only the "
    "replay check compares those with what production logged.",
    "Explanations describe the model, and not causes in the world. They rest on varied rows, some "
    "of which could not occur.",
    "A feature that predicts outcomes only by accident looks sound until it stops doing so.",
    "Passing the confounding check does not mean that groups get equal outcomes.",
    "Over many audits some false alarms are to be expected, and a small fault can be missed.",
]
_CHAIN_EXPLANATION = (
    "Audits, decisions and erasures are stored in a chain, each with a fingerprint of all before "
    "it. The last fingerprint is the head. Keep this report apart from the store: its head shows "
    "later whether anything up to now was edited, removed or reordered."
)
_CHAIN_LIMITS = (
    "Whoever can write to the store can rebuild the whole chain, and only a head kept elsewhere "
    "shows that. The chain does not prove that the log was true, that names and times were given "
    "honestly, or that this report is unaltered."
)
_MAX_PROBLEMS = 10


def methods(report: Report) -> Section:
    blocks: list[Block] = [Facts(_TERMS)]
    if report.latest and (policy := report.latest.settings.get("policy")):
        rate = percent(policy["false_alarm_rate"])
        blocks.append(
            Paragraph(
                f"The checks' intervals are set for a {rate} chance of a false alarm an audit."
            )
        )
    return Section("methods", "Terms and methods", blocks)


def limits() -> Section:
    return Section("limits", "Limits", [Paragraph(limit, "point") for limit in _LIMITS])


def record(report: Report) -> Section:
    """Return the section on the hash chain: its state, how to check it, and any erasures."""
    chain, head = report.record, report.record.head or "none"
    state = "It has been altered." if chain.problems else "It was intact when this report was made."
    facts: list[tuple[str, Text]] = [
        ("Chain", f"{count(chain.records, 'record')}. {state}"),
        ("Head", Span(head, "hash")),
        ("To check it", Span(f"xdl verify audit.toml --head {head}", "hash")),
    ]
    if latest := report.latest:
        made = f"It was made by xdl-monitor {latest.version}, with seed {latest.seed}."
        command = Span(f"xdl verify audit.toml --rerun {latest.id}", "hash")
        facts.append(("To repeat", [command, BREAK, f"repeats the latest audit. {made}"]))
    blocks: list[Block] = [Paragraph(_CHAIN_EXPLANATION), Facts(facts)]
    blocks += [Paragraph(problem, "caveat") for problem in chain.problems[:_MAX_PROBLEMS]]
    if report.erasures:
        rows = [
            [
                formatting.timestamp(erasure.at),
                f"Those up to {erasure.until:%Y-%m-%d}" if erasure.until else "All until then",
                erasure.by,
                erasure.why or "",
            ]
            for erasure in report.erasures
        ]
        blocks.append(Table(["Raw rows were erased", "Of which audits", "By", "Reason"], rows))
    return Section("record", "Checking this report", [*blocks, Paragraph(_CHAIN_LIMITS)])


def index(report: Report, sections: Sequence[Section]) -> Section:
    """Return the section that maps each regulation's provisions to the `sections` given."""
    links = {section.id: Span(section.title, "link", section.id) for section in sections}
    # A check that had nothing to measure has no section of its own.
    for check in report.latest.checks if report.latest else ():
        if check.status not in ("skipped", "failed") and not check.is_untested:
            overview = replace(links["checks"], text=f"{links['checks'].text}: {check.name}")
            links.setdefault(f"check-{check.name}", overview)
    blocks: list[Block] = [DISCLAIMER]
    for framework, entries in groupby(report.provisions, lambda provision: provision.framework):
        rows: list[list[Text]] = [
            [
                [Span(entry.provision, "bold"), BREAK, entry.asks],
                _evidence_links(entry, links),
                entry.lacks,
            ]
            for entry in entries
        ]
        blocks.append(Table([framework, "Evidence offered", "Not covered here"], rows))
    return Section("index", "Index to regulations", blocks)


def sign_off(report: Report) -> Section:
    lead = Paragraph(
        f"Those who sign have read this report on {report.name}, its open findings and its limits. "
        f"Its verdict is “{report.verdict.title}”."
    )
    lines = Signatures(
        ["Model owner", "Reviewer", "Approver"], ["Name", "Decision", "Date", "Signature"]
    )
    return Section("sign-off", "Sign-off", [lead, lines])


def _evidence_links(provision: Provision, links: Mapping[str, Span]) -> Text:
    """Link to a provision's evidence, a section a line, and name any that is missing."""
    lines = [links[section_id] for section_id in provision.sections if section_id in links]
    absent = (
        section_id.removeprefix("check-")
        for section_id in provision.sections
        if section_id not in links
    )
    if names := ", ".join(absent).replace("-", " "):
        lines.append(Span(f"Not assessed: {names}", "quiet"))
    return [part for line in lines for part in (BREAK, line)][1:]
