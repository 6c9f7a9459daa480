"""Turns the audits of each study into a table."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from statistics import mean, median
from typing import TypeVar

from benchmarks.printing import Row, print_table
from benchmarks.real.calendars import CALENDARS
from benchmarks.real.cases import Case
from benchmarks.real.records import Audit, Found

Audits = Sequence[Audit]
Key = TypeVar("Key", bound=Hashable)

# A fault does harm if it changes this share of the decisions, or adds this share to the loss.
_HARM = 0.02
_DAYS_A_YEAR = 365.25


def print_report(audits: Audits) -> None:
    """Print each study's table, for the tuning tables and then for the unseen ones."""
    for heading, is_unseen in (("Tuning tables", False), ("Unseen tables", True)):
        studies = _grouped([a for a in audits if a.case.is_unseen == is_unseen], lambda c: c.study)
        if studies:
            print(f"\n## {heading}")
        for study, title, tabulate in _TABLES:
            if study in studies:
                print_table(f"### {title}", tabulate(studies[study]))
    print_table("## Cost and failures", _cost(audits))


def _sound(audits: Audits) -> Iterator[Row]:
    for reference, group in _grouped(audits, lambda case: case.reference).items():
        for family, some in (_grouped(group, lambda case: case.family) | {"all": group}).items():
            yield {"Reference": reference, "Model": family} | _false_alarms(some)


def _shifted(audits: Audits) -> Iterator[Row]:
    for has_outcomes, group in _grouped(audits, lambda case: case.has_outcomes).items():
        yield {"Outcomes": _yes(has_outcomes)} | _false_alarms(group)


def _marker(audits: Audits) -> Iterator[Row]:
    for (state, reference), group in _grouped(audits, lambda c: (c.change, c.reference)).items():
        yield {"Marker": state, "Reference": reference} | _detections(group, ["marker"])


def _faults_in_all(audits: Audits) -> Iterator[Row]:
    for has_outcomes, group in _grouped(audits, lambda case: case.has_outcomes).items():
        yield {"Outcomes": _yes(has_outcomes)} | _detections(group)


def _each_fault(audits: Audits) -> Iterator[Row]:
    for fault, group in _grouped(audits, lambda case: case.change).items():
        labelled = [audit for audit in group if audit.case.has_outcomes]
        unlabelled = [audit for audit in group if not audit.case.has_outcomes]
        yield {
            "Fault": fault,
            "Median decisions changed": f"{median(a.decisions_changed for a in group):.0%}",
            "Median loss added": f"{median(a.loss_ratio for a in group) - 1:+.0%}",
            "Named, with outcomes": _share(_names(a.alarms, a.culprits) for a in labelled),
            "Named, without": _share(_names(a.alarms, a.culprits) for a in unlabelled),
            "Innocent named": _share(_names_innocent(a, a.culprits) for a in group),
        } | _evidently(labelled)


def _bank(audits: Audits) -> Iterator[Row]:
    for audit in audits:
        kinds = {part.kind for found in audit.alarms for part in (found, *found.effects)}
        yield {
            "Window": audit.case.change,
            "Model": audit.case.family,
            "Loss over the reference's": audit.loss_ratio,
            "`leak` asks about": _listing(f for f in audit.findings if f.kind == "leak"),
            "`performance` reports": _yes("performance" in kinds),
            "Warning or worse": _listing(audit.alarms),
        } | _evidently([audit])


def _calendars(audits: Audits) -> Iterator[Row]:
    replays = _grouped(audits, lambda case: case)
    for case, windows in replays.items():
        yield _replay_heading(case) | _pages(windows)
    if len(replays) > 1:
        yield dict.fromkeys(_replay_heading(audits[0].case), "all") | _pages(audits)


def _midway(audits: Audits) -> Iterator[Row]:
    for case, windows in _grouped(audits, lambda case: case).items():
        broken = [audit for audit in windows if audit.culprits]
        named = (n for n, audit in enumerate(broken, 1) if _names(audit.pages, audit.culprits))
        yield _replay_heading(case) | {
            "Fault": f"{case.change} of `{broken[0].culprits[0]}`",
            "Decisions changed at the end": f"{broken[-1].decisions_changed:.0%}",
            "Pages before": sum(len(audit.pages) for audit in windows if not audit.culprits),
            "Windows until a page names it": next(named, f"none in {len(broken)}"),
            "Pages after": sum(len(audit.pages) for audit in broken),
            "Still named at the end": _yes(_names(broken[-1].alarms, broken[-1].culprits)),
        }


def _cost(audits: Audits) -> Iterator[Row]:
    for study, group in _grouped(audits, lambda case: case.study).items():
        yield {
            "Study": study,
            "Audits": len(group),
            "With an error": sum(bool(audit.failures) for audit in group),
            "Processor seconds in audits": sum(audit.seconds for audit in group),
        }


def _false_alarms(audits: Audits) -> Row:
    return {
        "Warning or worse": _share(bool(audit.alarms) for audit in audits),
        "Critical": _share(_is_critical(audit) for audit in audits),
    } | _evidently(audits)


def _detections(audits: Audits, suspects: Sequence[str] = ()) -> Row:
    """Count the audits that name their culprits or, if they are given, the `suspects`."""
    pairs = [(audit, suspects or audit.culprits) for audit in audits]
    return {
        "Named": _share(_names(a.alarms, names) for a, names in pairs),
        "Named, if it does harm": _share(
            _names(a.alarms, names) for a, names in pairs if _harms(a)
        ),
        "Innocent named": _share(_names_innocent(a, names) for a, names in pairs),
        "Critical": _share(_is_critical(audit) for audit in audits),
        "Mean findings": mean(float(len(audit.alarms)) for audit in audits),
        "Evidently names it": _share(
            not set(names).isdisjoint(a.evidently.columns) for a, names in pairs if a.evidently
        ),
    } | _evidently(audits)


def _replay_heading(case: Case) -> Row:
    return {
        "Calendar": case.table,
        "Model": case.family,
        "Baseline": "history" if case.reference == "none" else "dated reference",
        "Outcomes": _yes(case.has_outcomes),
    }


def _pages(audits: Audits) -> Row:
    days = sum(
        1 if audit.case.study == "nightly" else CALENDARS[audit.case.table].window_days
        for audit in audits
    )
    pages, losses = sum(len(a.pages) for a in audits), [audit.loss_ratio for audit in audits]
    return {
        "Pages": pages,
        "Model-years": days / _DAYS_A_YEAR,
        "Pages a model-year": pages * _DAYS_A_YEAR / days,
        "Other alerts": sum(len(audit.other_alerts) for audit in audits),
        "Warning or worse": _share(bool(audit.alarms) for audit in audits),
        "Loss over the reference's: median, worst": f"{median(losses):.2f}, {max(losses):.2f}",
    } | _evidently(audits)


def _evidently(audits: Audits) -> Row:
    verdicts = [audit.evidently for audit in audits if audit.evidently]
    return {
        "Evidently: data set": _share(verdict.in_dataset for verdict in verdicts),
        "Evidently: any column": _share(bool(verdict.columns) for verdict in verdicts),
    }


def _names(findings: Iterable[Found], culprits: Sequence[str]) -> bool:
    # `leak` asks about a dominant feature whether or not it broke, so it earns no credit.
    return any(
        name in found.features for found in findings if found.kind != "leak" for name in culprits
    )


def _names_innocent(audit: Audit, culprits: Sequence[str]) -> bool:
    return any(name not in culprits for found in audit.alarms for name in found.features)


def _harms(audit: Audit) -> bool:
    return bool(audit.culprits) and max(audit.decisions_changed, audit.loss_ratio - 1) >= _HARM


def _is_critical(audit: Audit) -> bool:
    return any(found.severity == "critical" for found in audit.findings)


def _grouped(audits: Audits, key: Callable[[Case], Key]) -> dict[Key, Audits]:
    groups = defaultdict(list)
    for audit in audits:
        groups[key(audit.case)].append(audit)
    return dict(groups)


def _share(hits: Iterable[bool]) -> str:
    counted = list(hits)
    return f"{sum(counted)} of {len(counted)} ({mean(counted):.0%})" if counted else ""


def _listing(findings: Iterable[Found]) -> str:
    return "; ".join(
        f"{found.kind} ({found.severity}): {', '.join(found.features) or found.subject}"
        for found in findings
    )


def _yes(is_so: bool) -> str:
    return "yes" if is_so else "no"


_TABLES: tuple[tuple[str, str, Callable[[Audits], Iterator[Row]]], ...] = (
    ("sound", "Sound windows", _sound),
    ("shifted", "Harmless shifts of population", _shifted),
    ("marker", "A marker at 10% and 40%", _marker),
    ("faults", "Pipeline faults", _faults_in_all),
    ("faults", "Each pipeline fault", _each_fault),
    ("bank", "bank_marketing", _bank),
    ("calendars", "Sound models over real calendars", _calendars),
    ("first_months", "Models trained on the first months", _calendars),
    ("nightly", "Nightly audits of overlapping windows", _calendars),
    ("midway", "Faults planted midway in a calendar", _midway),
)
