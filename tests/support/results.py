"""Hand-made audit results, for code that depends only on their verdicts."""

from datetime import UTC, datetime, timedelta

from xdl_monitor.results import (
    AuditResult,
    CheckResult,
    Failure,
    Finding,
    Impact,
    Measure,
    ModelInfo,
    RowCounts,
    Window,
    digest,
)
from xdl_monitor.results.causes import fold_effects

NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)


def night(day, outcome, *, model="a", features=("promo",), version=None, retired=False, rows=""):
    """Return an audit of the week that ends `day` days after `NEW_YEAR`.

    `outcome` is what the shortcut check says of `promo`: a finding's severity, a check's status, or
    "unsettled" for a check that passes but leaves that feature inconclusive.
    """
    is_flagged = outcome in ("info", "warning", "critical")
    verdict = "flagged" if is_flagged else "inconclusive" if outcome == "unsettled" else outcome
    status = "passed" if outcome in ("info", "unsettled") else verdict
    measures = ()
    if status not in ("skipped", "failed") and "promo" in features:
        measures = (Measure(name="support", subject="promo", value=0.1, verdict=verdict),)
    finding = Finding(
        id="f1",
        kind="shortcut",
        subject="promo",
        qualifier=None,
        severity=outcome if is_flagged else "info",
        measure="support",
        estimate=0.1,
        interval=(0, 0.2),
        threshold=0.5,
        summary="Outcomes ignore promo.",
        advice="Retrain.",
    )
    until = None if day is None else NEW_YEAR + timedelta(days=day)
    return AuditResult(
        id=digest([day, outcome, model, features, version, rows])[:12],
        name="loans",
        status="incomplete" if outcome == "failed" else "complete",
        seed=0,
        version="0",
        window=Window(since=until and until - timedelta(days=7), until=until),
        model=ModelInfo(sha256=model, features=features, version=version, is_retired=retired),
        rows=RowCounts(in_window=100, sampled=100, fingerprint=rows),
        checks=(
            CheckResult(name="shortcut", question="?", status=status, reason="", measures=measures),
        ),
        findings=(finding,) * is_flagged,
        failures=(Failure(step="shortcut", reason="No memory."),) * (outcome == "failed"),
        settings={"model": {"version": version}, "traffic": {"label": "outcome"}},
    )


def measured(result, estimate, reach=0.05, *, measure="impact_ratio", threshold=0.8):
    """Return the audit with other figures for its finding. The interval is `estimate` ± `reach`."""
    figures = {
        "measure": measure,
        "estimate": estimate,
        "interval": (estimate - reach, estimate + reach),
        "threshold": threshold,
        "summary": f"It is {estimate:.2f}.",
    }
    finding = result.findings[0].model_copy(update=figures)
    return changed(result, findings=(finding,))


def changed(result, **fields):
    """Return the audit with some fields replaced, and a new id."""
    return result.model_copy(update=fields | {"id": digest([result.id, repr(fields)])[:12]})


def found(kind, subject, severity="critical", *, decisions=None, loss=None, **fields):
    """Return a finding whose id is `kind:subject`, and whose estimate is far past its threshold."""
    defaults = {
        "id": f"{kind}:{subject}",
        "about": "model" if subject == "model" else "feature",
        "qualifier": None,
        "impact": Impact(decisions=decisions, loss_added=loss) if decisions or loss else None,
        "measure": f"{kind}_measure",
        "estimate": 0.5,
        "interval": (0.45, 0.55),
        "threshold": 0.1,
        "summary": f"The {kind} check found {subject}.",
        "advice": "Mend it.",
    }
    return Finding(kind=kind, subject=subject, severity=severity, **defaults | fields)


def night_of(day, *findings, passed=(), **fields):
    """Return a `night` with these findings, folded. The measures of those in `passed` pass."""
    judged = [*((f, "flagged") for f in findings), *((f, "passed") for f in passed)]
    checks = tuple(
        CheckResult(
            name=kind,
            question="?",
            status="flagged" if any(f.kind == kind for f in findings) else "passed",
            reason="",
            measures=tuple(
                Measure(name=f.measure, subject=f.subject, value=0, verdict=verdict)
                for f, verdict in judged
                if f.kind == kind
            ),
        )
        for kind in dict.fromkeys(finding.kind for finding, _ in judged)
    )
    result = night(day, "passed", features=("age", "debt", "income", "promo"))
    return changed(result, findings=tuple(fold_effects(findings)), checks=checks, **fields)
