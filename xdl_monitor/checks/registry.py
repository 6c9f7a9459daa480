"""Lists the checks that an audit runs, and turns their outcomes into results and findings."""

from typing import Any

from xdl_monitor.checks.base import Check, Flag, Outcome
from xdl_monitor.checks.confounding import Confounding
from xdl_monitor.checks.disparity import Disparity
from xdl_monitor.checks.drift import Drift
from xdl_monitor.checks.faithfulness import Faithfulness
from xdl_monitor.checks.forbidden import Forbidden
from xdl_monitor.checks.inputs import InputFaults
from xdl_monitor.checks.leak import Leak
from xdl_monitor.checks.performance import Performance
from xdl_monitor.checks.proxy import Proxy
from xdl_monitor.checks.replay import Replay
from xdl_monitor.checks.segments import Segments
from xdl_monitor.checks.shortcut import Shortcut
from xdl_monitor.config import Settings, parse_section
from xdl_monitor.entry_points import classes_by_name
from xdl_monitor.errors import InputError, suggestion
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import SEVERITIES, CheckResult, Finding, digest
from xdl_monitor.results.causes import cost_of

CHECKS: tuple[type[Check[Any]], ...] = (
    Replay,
    InputFaults,
    Forbidden,
    Shortcut,
    Performance,
    Segments,
    Leak,
    Proxy,
    Drift,
    Disparity,
    Confounding,
    Faithfulness,
)


def check_classes() -> dict[str, type[Check[Any]]]:
    """Return the built-in checks and those of installed packages, by name."""
    return classes_by_name("xdl_monitor.checks", CHECKS, Check)


def plan_checks(settings: Settings) -> list[Check[Any]]:
    """Return the checks that `checks.only` leaves to be run."""
    only = settings.checks.only
    return [check for check in all_checks(settings) if only is None or check.name in only]


def all_checks(settings: Settings) -> list[Check[Any]]:
    """Return every check with its options, after validating all of `[checks]`."""
    classes = check_classes()
    names, origins = list(classes), settings.origins
    for name in settings.checks.only or ():
        if name not in names:
            fault = f"checks.only: {name!r} is not a check. {suggestion(name, names)}"
            raise InputError(fault + origins.note(("checks", "only")))
    for name in settings.checks.tables:
        if name not in names:
            fault = f"checks.{name} is not a setting. {suggestion(name, ['only', *names])}"
            raise InputError(fault + origins.note(("checks", name)))
    tables = {name: settings.check_table(name, check.Options) for name, check in classes.items()}
    return [
        check(parse_section(check.Options, tables[name], ["checks", name], origins))
        for name, check in classes.items()
    ]


def check_result(check: Check[Any], outcome: Outcome) -> CheckResult:
    return CheckResult(
        name=check.name,
        question=check.question,
        status=outcome.status,
        reason=outcome.reason,
        measures=tuple(outcome.measures),
        exempt={measure: tuple(names) for measure, names in outcome.exempt.items() if names},
        glossary={measure.name: check.glossary[measure.name] for measure in outcome.measures},
        evidence=tuple(outcome.evidence),
        artefacts=tuple(outcome.artefacts),
        caveats=tuple(dict.fromkeys(outcome.caveats)),
        profile=outcome.profile,
    )


def finding(audit_name: str, check: Check[Any], flag: Flag, space: Space) -> Finding:
    """Turn a flag into a finding, whose id is the same in every audit that raises it."""
    measure = flag.measure
    if flag.about or measure.subject not in space.features:
        about, region = flag.about or "feature", None
    else:
        feature = space.features.index(measure.subject)
        about, region = space.about(feature), space.region(feature)
    # All faults of texts or images have one subject, so their symptoms tell them apart.
    variant = measure.name if (check.name, about) == ("inputs", "input") else measure.qualifier
    return Finding(
        id=digest([audit_name, check.name, measure.subject, variant])[:12],
        kind=check.name,
        subject=measure.subject,
        about=about,
        region=region,
        conditions=tuple(flag.conditions),
        affected=flag.affected,
        qualifier=measure.qualifier,
        related=tuple(flag.related),
        severity=flag.severity,
        impact=flag.impact,
        measure=measure.name,
        estimate=measure.value,
        interval=measure.interval,
        threshold=measure.threshold,
        summary=flag.summary,
        advice=flag.advice,
    )


def most_pressing_first(findings: list[Finding]) -> list[Finding]:
    """Sort by severity and then cost. A replay finding comes first, as it puts all in doubt."""
    return sorted(
        findings,
        key=lambda f: (f.kind != Replay.name, -SEVERITIES.index(f.severity), -cost_of(f)),
    )
