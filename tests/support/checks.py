"""Runs one check by itself, with no anchors, summaries or audit result."""

from dataclasses import replace

from tests.support.models import table_settings
from xdl_monitor.audit.assessment import explain
from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.results.history import AuditHistory


def run_check(
    check_class,
    model,
    data,
    options=None,
    *,
    reference=None,
    history=(),
    watched=(),
    questioned=(),
    unresolved=(),
    broken=(),
    **settings,
):
    """Return a check's `Outcome` for a model on a table.

    `options` is the check's table of the audit file, and `history` earlier audits' results.
    `watched` are the features with an open finding, `questioned` those with one of a leak, and
    `unresolved` those whose finding is against the baseline, as is that of a `broken` column. Other
    keywords go to `table_settings`, so no row is explained unless `explain` is given.
    """
    checks = {"only": [check_class.name], check_class.name: options or {}}
    settings = table_settings(data, checks=checks, **settings)
    inputs = load_from_memory(model, data, settings, reference=reference)
    past = AuditHistory(
        watched=tuple(watched),
        audits=tuple(history),
        unresolved=(*unresolved, *broken),
        broken=tuple(broken),
        questioned=tuple(questioned),
    )
    explained = explain(replace(inputs, history=past))
    assert not explained.step_log.failures
    (check,) = inputs.checks
    return check.run(explained.context_for(check))


def flagged(outcome):
    """Return the subjects that a check flagged, in its order."""
    return [flag.measure.subject for flag in outcome.flags]
