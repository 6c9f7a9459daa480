"""The sections on what was audited: which model, on which data, with which settings."""

from xdl_dashboards.report.blocks import (
    BREAK,
    Block,
    Facts,
    Fold,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
)
from xdl_dashboards.report.compliance import cells
from xdl_dashboards.report.content import AuditLine, ModelFigures, ModelInService, Report
from xdl_dashboards.wording import formatting
from xdl_monitor.results import AuditResult
from xdl_monitor.results.wording import count, series

_MAX_NAMES = 40
_INPUT_LABELS = {"text": "A text", "image": "An image", "question": "A question and a passage"}
_CUT_OFF_ORIGINS = {
    "stated": "",
    "log": " That is read from the logged decisions.",
    "assumed": " That is assumed: set model.threshold to production's cut-off.",
}
_TIMINGS = {
    "known_later": ("Known later", "declared to be unknown when the model decides"),
    "known_in_time": ("Known in time", "declared to be known when the model decides"),
}
_SOURCE_LABELS = {
    "traffic": "Current log",
    "labels": "Current outcomes",
    "reference": "Current reference",
}


def model(report: Report) -> Section:
    facts: list[tuple[str, Text]] = [
        ("Name", report.name),
        ("Purpose", report.purpose or "Not stated. Set report.purpose in the audit file."),
        ("Owner", report.owner or "Not stated. Set report.owner in the audit file."),
    ]
    if not report.latest:
        return Section("model", "The model", [Facts(facts)])
    info = report.latest.model
    kind = report.latest.settings.get("traffic", {}).get("kind")
    inputs = _INPUT_LABELS.get(kind) or _join_names(info.features)
    if info.format:
        facts.append(("Audited as", info.format))
    facts += [
        ("Inputs", inputs),
        ("Answers", _join_names(tuple(map(info.class_label, info.classes))) or "A number"),
    ]
    if latest := report.figures[-1:]:
        facts += cut_off(*latest)
    rows = [
        [_identity(entry), f"{entry.first:%Y-%m-%d}", f"{entry.last:%Y-%m-%d}", f"{entry.audits:,}"]
        for entry in report.models
    ]
    note = "A SHA-256 is a fingerprint of a file: any change to the file gives another."
    table = Table(["Model file (SHA-256)", "First audit", "Last audit", "Audits"], rows)
    blocks = [Facts(facts), table, Paragraph(note, "quiet"), *_changes(report)]
    return Section("model", "The model", blocks)


def cut_off(model: ModelFigures) -> list[tuple[str, Text]]:
    """Return the fact of how a classifier's scores become its answers."""
    if len(model.info.classes) < 2:
        return []
    if model.info.output == "labels":
        text = "None: the model gives only labels."
    elif len(model.info.classes) > 2 or model.info.output == "scores":
        text = "None: the model answers the class that scores highest."
    elif model.recorded and (cut := model.recorded.cut_off):
        answer = model.info.class_label(model.info.classes[1])
        text = f"It answers {answer} when its probability of that is {cut.value:g} or more."
        text += _CUT_OFF_ORIGINS[cut.origin]
    else:
        text = "Not recorded. If model.threshold was set, it is among the settings."
    return [("Cut-off", text)]


def outcomes(model: ModelFigures) -> list[tuple[str, Text]]:
    """Return the facts of how late the outcomes are, and how many rows have one."""
    if model.label_delay:
        delay = f"{formatting.duration(model.label_delay)}. "
        delay += f"The outcomes that were read are those of {model.outcome_window}."
    else:
        delay = "None is set (labels.delay), so each outcome in the log is taken as final."
    if model.recorded is None:
        return [("Label delay", delay), ("Label coverage", "Not recorded.")]
    if not model.recorded.coverage:
        return [("Outcomes", f"None. {model.recorded.why_no_performance}")]
    overall, *by_answer = model.recorded.coverage
    if overall.value == 1:
        coverage = "Every sampled row has an outcome."
    else:
        coverage = f"{cells.in_line(overall)} of the rows have an outcome"
        shares = [
            f"{cells.in_line(share)} of those answered {model.info.class_label(share.qualifier)}"
            for share in by_answer
            if share.qualifier
        ]
        coverage += f": {series(shares)}." if shares else "."
    return [("Label delay", delay), ("Label coverage", coverage)]


def _changes(report: Report) -> list[Block]:
    if not report.changes:
        return []
    is_within = any(audit.id == report.compared_with for audit in report.audits)
    since = "the first audit" if is_within else "the last audit before this period"
    points = (Paragraph(change, "point") for change in report.changes)
    return [Paragraph(f"Changes since {since}", "heading"), *points]


def data(report: Report) -> Section:
    facts: list[tuple[str, Text]] = [
        (_SOURCE_LABELS[name], source) for name, source in report.sources.items()
    ]
    facts += [fact for model in report.figures[-1:] for fact in _reference(model)]
    blocks: list[Block] = [Facts(facts + (_sampling_facts(report.latest) if report.latest else []))]
    blocks += cells.headed(report.figures, [[Facts(outcomes(model))] for model in report.figures])
    if report.not_audited:
        rows = [[str(gap.window), gap.reason] for gap in report.not_audited]
        blocks.append(Table(["Not audited", "Why"], rows))
    elif report.latest and report.latest.window.until:
        blocks.append(Paragraph("No window of the period was missed."))
    return Section("data", "Data and outcomes", blocks)


def audits(report: Report) -> Section:
    columns = ["Window ends", "Audit", "Model", "Rows", "Sampled", "Rejected", "Checks flagged"]
    table = Table(columns, [_audit_row(audit) for audit in report.audits])
    fold = Fold(count(len(report.audits), "audit"), [table], is_printed=True)
    return Section("audits", "The audits", [fold] if report.audits else [])


def _reference(model: ModelFigures) -> list[tuple[str, Text]]:
    if not model.recorded or not model.recorded.reference_rows:
        return []
    window = model.recorded.reference_window
    dates = f", from {cells.dates(window)}." if window else ". Their dates are not known."
    return [("Reference rows", f"{count(model.recorded.reference_rows, 'sampled row')}{dates}")]


def _sampling_facts(latest: AuditResult) -> list[tuple[str, Text]]:
    traffic, policy = latest.settings.get("traffic", {}), latest.settings.get("policy", {})
    since, until = latest.window.since, latest.window.until
    window = (
        f"{formatting.duration(until - since)} of traffic" if since and until else "the whole log"
    )
    forbidden = (*policy.get("forbidden", ()), *policy.get("forbidden_patterns", ()))
    sample_size = traffic.get("sample", latest.rows.sampled)
    return [
        ("Sampling", f"Each audit draws up to {sample_size:,} rows at random from {window}."),
        ("Latest audit", f"{formatting.scope(latest)}."),
        ("Protected", _join_names(policy.get("protected", ())) or "No attribute is named."),
        ("Forbidden", _join_names(forbidden) or "No feature is named."),
        *(
            (label, f"{'All inputs' if '*' in policy[key] else _join_names(policy[key])}: {claim}.")
            for key, (label, claim) in _TIMINGS.items()
            if policy.get(key)
        ),
    ]


def _identity(model: ModelInService) -> Text:
    parts: list[str | Span] = [Span(model.sha256 or "unknown", "hash")]
    if model.tokenizer_sha256:
        parts += [BREAK, "with the tokenizer ", Span(model.tokenizer_sha256, "hash")]
    return [f"Version {model.version}", BREAK, *parts] if model.version else parts


def _audit_row(audit: AuditLine) -> list[Text]:
    flagged = ", ".join(name for name, status in audit.shown_checks.items() if status == "flagged")
    remarks = [] if audit.status == "complete" else [audit.status.replace("_", " ")]
    if audit.revision > 1:
        remarks.append(f"revision {audit.revision}")
    return [
        f"{audit.at:%Y-%m-%d %H:%M}",
        Span(audit.id, "hash"),
        Span((audit.model_sha256 or "")[:8], "hash"),
        *(f"{n:,}" for n in (audit.rows_in_window, audit.rows_sampled, audit.rows_rejected)),
        (flagged or "none") + (f" ({', '.join(remarks)})" if remarks else ""),
    ]


def _join_names(names: tuple[str, ...]) -> str:
    more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + more
