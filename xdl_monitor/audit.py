"""An audit's stages, in order: sample, explain, check, record.

`explain` and `check` have no side effects. Delivering the record to dashboards and reports is the
work of `xdl_flows`.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from xdl_monitor.checks.check import Check, Context, Outcome
from xdl_monitor.checks.forbidden import forbidden_features
from xdl_monitor.checks.plan import check_result, finding, plan_checks
from xdl_monitor.config import Settings, load_settings, parse_section
from xdl_monitor.errors import InputError
from xdl_monitor.explainers.anchors import Anchors, find_anchors
from xdl_monitor.explainers.lime import LocalModel, explain_rows, reliability_warnings
from xdl_monitor.explainers.limits import affordable_features, within_limits
from xdl_monitor.explainers.pick import global_importance, pick_explanations
from xdl_monitor.explainers.reliance import Reliance, measure_reliance
from xdl_monitor.results import (
    SEVERITIES,
    AuditResult,
    CheckResult,
    Cost,
    Failure,
    Finding,
    Floats,
    RuleBook,
    Sample,
    digest,
)
from xdl_monitor.seeds import stream
from xdl_monitor.serving.binding import bind
from xdl_monitor.serving.function_backend import FunctionBackend, ModelFunction
from xdl_monitor.serving.labels import mismatch_warnings, outcomes
from xdl_monitor.serving.model import Backend
from xdl_monitor.serving.onnx_backend import OnnxBackend
from xdl_monitor.serving.probing import probe
from xdl_monitor.spaces.space import Space
from xdl_monitor.spaces.table import TableSpace
from xdl_monitor.steps import Progress, Steps, silent
from xdl_monitor.store import open_store, store_url
from xdl_monitor.traffic.log import Log
from xdl_monitor.traffic.memory import MemoryLog
from xdl_monitor.traffic.sampling import draw_sample
from xdl_monitor.traffic.sources import open_log

SettingsLike = Settings | Mapping[str, Any] | str | os.PathLike[str]


def run_audit(settings: SettingsLike, *, until: datetime | None = None) -> AuditResult:
    """Sample the traffic, assess the model on it, and record the result in the store.

    `settings` is the path of an audit file, or its content. The window ends at `until`, by default
    just after the newest row. Raises `InputError`, and stores nothing, if an input cannot be used.
    The report and the dashboard catch up at the next `xdl audit` or `xdl dashboard`.
    """
    settings = _settings(settings)
    return record(check(explain(sample(settings, until))), settings)


def assess(
    model: str | os.PathLike[str] | ModelFunction,
    data: pd.DataFrame | pa.Table,
    settings: SettingsLike | None = None,
) -> AuditResult:
    """Audit a model on data in memory, and store nothing.

    `model` is the path of an ONNX file, or a function from a data frame to scores, such as a
    pipeline's `predict_proba`. `settings` are as in an audit file, less the model's path and the
    traffic's source. Raises `InputError` if an input cannot be used.
    """
    settings, log = _settings(settings or Settings()), MemoryLog(data)
    backend: Backend
    if callable(model):
        backend = FunctionBackend(
            model, dict(data.dtypes) if isinstance(data, pd.DataFrame) else {}
        )
    elif isinstance(model, str | os.PathLike):
        backend = OnnxBackend(Path(model), settings.model)
    else:
        raise InputError("The model must be an ONNX file's path, or a function like predict_proba.")
    return check(explain(_case(backend, log, settings, until=None)))


@dataclass(frozen=True)
class Case:
    """A model and the traffic to judge it on, both known to be usable."""

    settings: Settings
    checks: list[Check[Any]]
    sample: Sample
    outcomes: Floats
    space: Space


@dataclass(frozen=True)
class Explained:
    """A case, and what the explainers found. Whatever failed is empty, and is in `failures`."""

    case: Case
    local_models: list[LocalModel]
    anchors: Anchors
    reliance: Reliance | None
    cost: dict[str, Cost]
    failures: dict[str, Failure]


def sample(settings: Settings, until: datetime | None = None, progress: Progress = silent) -> Case:
    """Load the model and draw the window's sample. Every fault in the inputs surfaces here."""
    progress("sample")
    store_url(settings)  # a faulty one is refused before the work, and not after it
    if settings.model.path is None or settings.traffic.source is None:
        raise InputError("An audit needs model.path and traffic.source.")
    backend = OnnxBackend(settings.resolve(settings.model.path), settings.model)
    log = open_log(settings.traffic.source, settings, [s.name for s in backend.slots if s.name])
    return _case(backend, log, settings, until)


def explain(case: Case, progress: Progress = silent) -> Explained:
    settings, space, ids = case.settings, case.space, case.sample.ids
    steps = Steps(space.model, progress)
    local_models: list[LocalModel] = []
    anchors, reliance = Anchors((), RuleBook()), None
    with steps.step("explain"):
        rng = stream(settings.seed, "explain")
        local_models = explain_rows(space, ids[: settings.explain.rows], settings.explain, rng)
    with steps.step("anchors"):
        parts = [local.ranked_parts for local in local_models[: settings.anchors.rows]]
        rng = stream(settings.seed, "anchors")
        anchors = find_anchors(space, ids[: len(parts)], parts, settings.anchors, rng)
    with steps.step("reliance"):
        if case.checks:
            reliance = measure_reliance(space, _features_to_measure(case, local_models))
    return Explained(case, local_models, anchors, reliance, steps.cost, steps.failures)


def check(explained: Explained, progress: Progress = silent) -> AuditResult:
    case, settings = explained.case, explained.case.settings
    steps = Steps(case.space.model, progress, dict(explained.cost), dict(explained.failures))
    results: list[CheckResult] = []
    findings: list[Finding] = []
    for one in case.checks:
        with steps.step(one.name):
            if explained.reliance is None:
                raise RuntimeError("it needs the reliance step, which failed")
            alpha = settings.policy.false_alarm_rate * one.alarm_share
            outcome = one.run(
                Context(settings, case.sample, case.outcomes, case.space, explained.reliance, alpha)
            )
            result = check_result(one, outcome)
            findings += [finding(settings.name, one, flag) for flag in outcome.flags]
        if failure := steps.failures.get(one.name):
            result = check_result(one, Outcome("failed", failure.reason))
        results.append(result)
    findings.sort(key=lambda found: -SEVERITIES.index(found.severity))
    return _result(explained, results, findings, steps)


def record(result: AuditResult, settings: Settings) -> AuditResult:
    """Store the result and queue its deliveries, in one transaction. A repeat adds nothing."""
    with open_store(settings) as store:
        return store.add(result, ["report", *(["dashboard"] if settings.dashboard.enabled else [])])


def _settings(given: SettingsLike) -> Settings:
    if isinstance(given, str | os.PathLike):
        return load_settings(given)
    return given if isinstance(given, Settings) else parse_section(Settings, given)


def _case(backend: Backend, log: Log, settings: Settings, until: datetime | None) -> Case:
    checks = plan_checks(settings)
    slots = bind(backend.slots, settings, log.columns)
    drawn = draw_sample(log, {name: slot.kind for name, slot in slots.items()}, settings, until)
    model, drawn = probe(backend, drawn, slots, settings)
    space = TableSpace(drawn.features, model)
    truth = np.full(len(drawn), np.nan)
    if drawn.labels is not None:
        truth = outcomes(drawn.labels, model.reading, settings.traffic.unknown_labels)
    drawn = drawn.warned(*mismatch_warnings(space.scores, truth))
    settings, limits = within_limits(settings, space)
    return Case(settings, checks, drawn.warned(*limits), truth, space)


def _features_to_measure(case: Case, local_models: list[LocalModel]) -> list[int]:
    """All of them or, of very many, the forbidden ones and the most important."""
    features = case.space.features
    ranked = global_importance([local.explanation for local in local_models], features)
    wanted = ([item.feature for item in ranked] or features)[: affordable_features(case.space)]
    chosen = {*wanted, *forbidden_features(case.settings, features)}
    return [index for index, name in enumerate(features) if name in chosen]


def _result(
    explained: Explained, checks: list[CheckResult], findings: list[Finding], steps: Steps
) -> AuditResult:
    case, settings, model = explained.case, explained.case.settings, explained.case.space.model
    explanations = tuple(local.explanation for local in explained.local_models)
    recorded = settings.for_the_record()
    recorded["checks"] = {one.name: one.options.model_dump(mode="json") for one in case.checks}
    release = version("xdl-monitor")
    inputs = [model.backend.sha256, case.sample.sha256(), case.sample.window.canonical_json()]
    return AuditResult(
        id=digest([*inputs, recorded, release, list(steps.failures)])[:12],
        name=settings.name,
        status="incomplete" if steps.failures else "complete",
        seed=settings.seed,
        version=release,
        window=case.sample.window,
        model=model.info(case.space.features),
        rows=case.sample.rows,
        importance=global_importance(explanations, case.space.features),
        explanations=explanations,
        picks=pick_explanations(explanations, settings.explain.picks),
        anchors=explained.anchors.anchors,
        rule_book=explained.anchors.rule_book,
        checks=tuple(checks),
        findings=tuple(findings),
        warnings=(*model.warnings, *case.sample.warnings, *reliability_warnings(explanations)),
        failures=tuple(steps.failures.values()),
        cost=steps.cost,
        settings=recorded,
    )
