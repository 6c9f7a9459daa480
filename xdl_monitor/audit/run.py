"""An audit's stages, in order: load, assess, record.

Delivering the record to reports, dashboards and alert channels is the work of `xdl_flows`.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib.metadata import version

from xdl_monitor.audit.archive import archive_model
from xdl_monitor.audit.assessment import assess_inputs
from xdl_monitor.audit.history import complete_history, history_before_loading
from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.audit.opening import traffic_spec
from xdl_monitor.audit.remembered import recall_answers, remember_answers
from xdl_monitor.audit.request import Request
from xdl_monitor.audit.request_logs import with_implied_columns
from xdl_monitor.audit.steps import Executor, InProcess
from xdl_monitor.audit.versions import load_each_version
from xdl_monitor.audit.week import with_week
from xdl_monitor.config import Channel, Settings, SettingsLike, as_settings, channels_of
from xdl_monitor.config.times import TimeLike, parse_time
from xdl_monitor.errors import EmptyWindowError
from xdl_monitor.modalities.registry import modality_class
from xdl_monitor.models.backends.endpoints.meter import shared_meters
from xdl_monitor.results import AuditResult, ModelInfo, RowCounts, digest
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.store import Store, open_store, store_exists
from xdl_monitor.traffic.silence import judge_silence
from xdl_monitor.traffic.sources.registry import open_source
from xdl_monitor.traffic.sources.tables.opening import pinned_tables, versions_read
from xdl_monitor.traffic.windows import window_ending

_MAX_TIME_UNCHANGED = timedelta(days=7)


def run_audit(settings: SettingsLike, *, until: TimeLike | None = None) -> AuditResult:
    """Sample the traffic, assess the model on it, and record the result in the store.

    Reports, dashboard snapshots and alerts are queued for the next `xdl audit` or `xdl publish`.

    Parameters
    ----------
    settings
        An audit file's path, a dictionary shaped like that file, or a `Settings`.
    until
        The end of the window: a datetime, a date or ISO 8601 text, in UTC unless it has a zone.
        By default it is just after the newest row.

    Returns
    -------
    AuditResult
        If the traffic has several versions of the model, all are recorded, and this is the result
        of the newest one in service.

    Raises
    ------
    InputError
        If an input cannot be used. Nothing is then stored.

    Examples
    --------
    >>> result = run_audit("audit.toml")
    >>> result.status
    'complete'
    """
    settings = as_settings(settings)
    return audit_window(settings, Request(parse_time(until)), InProcess(), channels_of(settings))[
        -1
    ]


@pinned_tables()
def audit_window(
    settings: Settings, request: Request, executor: Executor, channels: Sequence[Channel]
) -> list[AuditResult]:
    """Run every stage, and return a result for each version of the model, the main one last."""
    # A retry opens an endpoint anew, and must not get a new allowance of queries.
    with shared_meters():
        loaded = executor.run("sample", partial(_load_unless_empty, settings, request))
    if isinstance(loaded, AuditResult):
        results = [loaded]
    else:
        results = [assess_inputs(inputs, executor) for inputs in loaded]
        remember_answers(loaded, settings)
    return executor.run("record", partial(_record, results, settings, channels, request))


def _load_unless_empty(settings: Settings, request: Request) -> list[AuditInputs] | AuditResult:
    """Load each version's inputs, or return the finished result of a window with no traffic."""
    try:
        loaded = _load(settings, request.until)
    except EmptyWindowError as error:
        if not request.is_unattended:
            raise
        return _no_traffic_result(settings, request.until, error.message)
    for inputs in loaded:
        recall_answers(inputs)
    return [_archive(replace(inputs, tables=versions_read(settings))) for inputs in loaded]


def _load(settings: Settings, until: datetime | None) -> list[AuditInputs]:
    # Opening a store creates it, and an audit that fails to load must leave nothing behind.
    if not store_exists(settings):
        return load_each_version(settings, until, AuditHistory())
    with open_store(settings) as store:
        loaded = load_each_version(settings, until, history_before_loading(store, settings))
        return [complete_history(store, inputs) for inputs in loaded]


def _archive(inputs: AuditInputs) -> AuditInputs:
    warnings = archive_model(inputs.traffic.space.model.identity, inputs.settings)
    return replace(inputs, warnings=(*inputs.warnings, *warnings))


def _record(
    results: list[AuditResult], settings: Settings, channels: Sequence[Channel], request: Request
) -> list[AuditResult]:
    with open_store(settings) as store:
        if request.is_live:
            results = _mark_stopped_traffic(results, settings, request, store)
        if modality_class(settings.traffic.kind).has_query_budget():
            results = [with_week(result, store) for result in results]
        return store.add(results, settings.views, channels, is_quiet=request.is_quiet)


def _mark_stopped_traffic(
    results: list[AuditResult], settings: Settings, request: Request, store: Store
) -> list[AuditResult]:
    """Note in each result when the newest row came, and whether the traffic has stopped."""
    main, now = results[-1], datetime.now(UTC)
    if main.window.until is None:
        # Traffic without times has stopped if it keeps giving the very same audit.
        first = next((audit.recorded_at for audit in store.history() if audit.id == main.id), now)
        newest, has_stopped = None, now - first > _MAX_TIME_UNCHANGED
    else:
        spec = traffic_spec(with_implied_columns(settings))
        moment = now if request.until is None else min(now, main.window.until)
        newest, has_stopped = judge_silence(
            partial(open_source, spec), spec, main.window, main.rows.newest, moment
        )
    changes = {"newest": newest, "has_stopped": has_stopped}
    return [
        result.model_copy(update={"rows": result.rows.model_copy(update=changes)})
        for result in results
    ]


def _no_traffic_result(settings: Settings, until: datetime | None, reason: str) -> AuditResult:
    window = window_ending(until, traffic_spec(settings))
    return AuditResult(
        id=digest([settings.name, window.canonical_json()])[:12],
        name=settings.name,
        status="no_traffic",
        seed=settings.seed,
        version=version("xdl-monitor"),
        window=window,
        model=ModelInfo(),
        rows=RowCounts(in_window=0, sampled=0),
        warnings=(reason,),
        settings=settings.for_the_record(),
        origins=settings.origins_for_the_record(),
    )
