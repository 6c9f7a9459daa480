"""An audit's stages, in order: sample, explain, check, record.

`explain` and `check` have no side effects. Delivering the record to dashboards and reports is the
work of `xdl_flows`.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from xdl_monitor.case import Case, Sources
from xdl_monitor.checks.check import Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.drift import Drift, baseline_among
from xdl_monitor.checks.forbidden import forbidden_features
from xdl_monitor.checks.plan import check_result, finding, most_pressing_first
from xdl_monitor.config import Settings, load_settings, parse_section
from xdl_monitor.errors import InputError
from xdl_monitor.explainers.anchors import Anchors, find_anchors
from xdl_monitor.explainers.lime import LocalModel, explain_rows, reliability_warnings
from xdl_monitor.explainers.limits import affordable_features
from xdl_monitor.explainers.pick import global_importance, pick_explanations
from xdl_monitor.results import AuditResult, CheckResult, Cost, Failure, Finding, RuleBook
from xdl_monitor.seeds import stream
from xdl_monitor.serving.function_backend import FunctionBackend, ModelFunction
from xdl_monitor.serving.model import Backend
from xdl_monitor.serving.onnx_backend import OnnxBackend
from xdl_monitor.steps import Progress, Steps, silent
from xdl_monitor.store import open_store, store_exists
from xdl_monitor.traffic.memory import MemoryLog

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
    *,
    reference: pd.DataFrame | pa.Table | None = None,
) -> AuditResult:
    """Audit a model on data in memory, and store nothing.

    `model` is the path of an ONNX file, or a function from a data frame to scores, such as a
    pipeline's `predict_proba`. `settings` are as in an audit file, less the model's path and the
    traffic's source. `reference` is data from when the model was approved. Raises `InputError` if
    an input cannot be used.
    """
    settings = _settings(settings or Settings())
    backend: Backend
    if callable(model):
        backend = function = FunctionBackend(model, settings.traffic.features)
        data, reference = function.translated(data), function.translated(reference)
    elif isinstance(model, str | os.PathLike):
        backend = OnnxBackend(Path(model), settings.model)
    else:
        raise InputError("The model must be an ONNX file's path, or a function like predict_proba.")
    reference_log = None if reference is None else MemoryLog(reference)
    return check(explain(Sources(backend, MemoryLog(data), settings).case(None, reference_log)))


@dataclass(frozen=True)
class Explained:
    """A case, and what the explainers found. Whatever failed is empty, and is in `failures`."""

    case: Case
    local_models: list[LocalModel]
    anchors: Anchors
    features_to_check: list[int]
    cost: dict[str, Cost]
    failures: dict[str, Failure]


def sample(settings: Settings, until: datetime | None = None, progress: Progress = silent) -> Case:
    """Load the model, draw the samples, and look up the audit to measure drift against."""
    progress("sample")
    has_history = store_exists(settings)
    case = Sources.named_by(settings).case(until)
    if not has_history or case.reference or not any(isinstance(c, Drift) for c in case.checks):
        return case
    with open_store(settings) as store:
        until = case.traffic.sample.window.until
        baseline = baseline_among(store.earlier(settings.name, until, case.audit_id()))
        return replace(case, baseline=store.get(baseline)) if baseline else case


def explain(case: Case, progress: Progress = silent) -> Explained:
    settings, space, ids = case.settings, case.traffic.space, case.traffic.sample.ids
    steps = Steps(space.model, progress)
    local_models: list[LocalModel] = []
    anchors = Anchors((), RuleBook())
    with steps.step("explain"):
        rng = stream(settings.seed, "explain")
        local_models = explain_rows(space, ids[: settings.explain.rows], settings.explain, rng)
    with steps.step("anchors"):
        parts = [local.ranked_parts for local in local_models[: settings.anchors.rows]]
        rng = stream(settings.seed, "anchors")
        anchors = find_anchors(space, ids[: len(parts)], parts, settings.anchors, rng)
    features = _features_to_check(case, local_models)
    with steps.step("reliance"):
        for feature in features if case.checks else ():
            case.traffic.reliance.push(feature)
    return Explained(case, local_models, anchors, features, steps.cost, steps.failures)


def check(explained: Explained, progress: Progress = silent) -> AuditResult:
    case, settings = explained.case, explained.case.settings
    steps = Steps(case.traffic.space.model, progress, {**explained.cost}, {**explained.failures})
    results: list[CheckResult] = []
    findings: list[Finding] = []
    for one in case.checks:
        with steps.step(one.name):
            context = Context(
                settings,
                case.traffic,
                case.labelled,
                case.reference,
                case.baseline,
                explained.features_to_check,
                alpha=settings.policy.false_alarm_rate * one.alarm_share,
            )
            outcome = one.run(context)
            result = check_result(one, outcome)
            findings += [finding(settings.name, one, flag) for flag in outcome.flags]
        if failure := steps.failures.get(one.name):
            result = check_result(one, Outcome("failed", failure.reason))
        results.append(result)
    return _result(explained, results, most_pressing_first(findings), steps)


def record(result: AuditResult, settings: Settings) -> AuditResult:
    """Store the result and queue its deliveries, in one transaction. A repeat adds nothing."""
    with open_store(settings) as store:
        return store.add(result, ["report", *(["dashboard"] if settings.dashboard.enabled else [])])


def _settings(given: SettingsLike) -> Settings:
    if isinstance(given, str | os.PathLike):
        return load_settings(given)
    return given if isinstance(given, Settings) else parse_section(Settings, given)


def _features_to_check(case: Case, local_models: list[LocalModel]) -> list[int]:
    """All of them or, of very many, the forbidden ones and the most important."""
    space = case.traffic.space
    ranked = global_importance([local.explanation for local in local_models], space.features)
    wanted = ([item.feature for item in ranked] or space.features)[: affordable_features(space)]
    chosen = {*wanted, *forbidden_features(case.settings, space.inputs)}
    return [index for index, name in enumerate(space.features) if name in chosen]


def _result(
    explained: Explained, checks: list[CheckResult], findings: list[Finding], steps: Steps
) -> AuditResult:
    case, settings, space = explained.case, explained.case.settings, explained.case.traffic.space
    explanations = tuple(local.explanation for local in explained.local_models)
    return AuditResult(
        id=case.audit_id(tuple(steps.failures)),
        name=settings.name,
        status="incomplete" if steps.failures else "complete",
        seed=settings.seed,
        version=version("xdl-monitor"),
        window=case.traffic.sample.window,
        baseline=case.baseline.id if case.baseline else None,
        model=space.model.info(space.features),
        rows=case.traffic.sample.rows,
        importance=global_importance(explanations, space.features),
        explanations=explanations,
        picks=pick_explanations(explanations, settings.explain.picks),
        anchors=explained.anchors.anchors,
        rule_book=explained.anchors.rule_book,
        checks=tuple(checks),
        findings=tuple(findings),
        warnings=(*case.warnings, *reliability_warnings(explanations)),
        failures=tuple(steps.failures.values()),
        cost=steps.cost,
        settings=case.recorded_settings(),
    )
