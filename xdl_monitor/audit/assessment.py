"""The middle stages of an audit: explains the model, runs the checks and builds the result.

Nothing here has a side effect, so any step can run on any worker.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from typing import Any

from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.audit.picked_rows import Picks, attribute_picks, explain_and_pick
from xdl_monitor.audit.steps import Executor, InProcess, StepLog, WithoutWorkers
from xdl_monitor.checks.base import Check, Outcome
from xdl_monitor.checks.context import Context
from xdl_monitor.checks.registry import all_checks, check_result, finding, most_pressing_first
from xdl_monitor.checks.shared.policy import forbidden_features
from xdl_monitor.explainers.anchors import Anchors, find_anchors
from xdl_monitor.explainers.base import LocalModel
from xdl_monitor.explainers.lime import reliability_warnings
from xdl_monitor.explainers.pick import global_importance
from xdl_monitor.impact.estimator import with_impacts
from xdl_monitor.modalities.registry import modality_class
from xdl_monitor.models.backends.endpoints.errors import QueriesSpentError
from xdl_monitor.results import (
    Anchor,
    Attribution,
    AuditResult,
    CheckResult,
    Finding,
    RuleBook,
    Summary,
)
from xdl_monitor.results.broken_inputs import broken_input_warnings
from xdl_monitor.results.causes import fold_effects
from xdl_monitor.results.checks import VOCABULARY
from xdl_monitor.seeds import stream
from xdl_monitor.summaries.accuracy import accuracy, selective_label_warnings
from xdl_monitor.summaries.distributions import distributions
from xdl_monitor.summaries.exhibits import shown_features, shown_rows
from xdl_monitor.summaries.prototypes import prototypes
from xdl_monitor.summaries.rule_accuracy import with_accuracy
from xdl_monitor.summaries.tree import soft_tree
from xdl_monitor.summaries.validation import validation

_ENDPOINT_STEP = "endpoint"


@dataclass(frozen=True)
class Explained:
    """An audit's inputs with the explainer's output, which is empty if `step_log` has a failure."""

    inputs: AuditInputs
    local_models: list[LocalModel]
    features_to_check: list[int]
    step_log: StepLog
    picks: Picks
    attributions: tuple[Attribution, ...] = ()
    rules: tuple[Anchor, ...] = ()

    def context_for(self, check: Check[Any] | None = None) -> Context:
        """Return a check's context or, for no check, one with the whole false-alarm rate."""
        inputs = self.inputs
        return Context(
            settings=inputs.settings,
            traffic=inputs.traffic,
            plan=inputs.plan,
            features=self.features_to_check,
            alpha=inputs.settings.policy.false_alarm_rate * (check.alarm_share if check else 1),
            labelled=inputs.labelled,
            why_unlabelled=inputs.why_unlabelled,
            reference=inputs.reference,
            labelled_reference=inputs.labelled_reference,
            local_models=self.local_models,
            history=inputs.history,
            rules=self.rules,
            larger=inputs.larger if check and check.wants_larger_sample(inputs.settings) else None,
        )


@dataclass(frozen=True)
class _CheckRun:
    result: CheckResult
    findings: list[Finding]
    step_log: StepLog


def assess_inputs(inputs: AuditInputs, executor: Executor) -> AuditResult:
    if inputs.settings.model.url:
        # An endpoint's count of queries, its pace and its canaries are kept in one process.
        executor = WithoutWorkers(executor)
    explained = executor.submit("explain", partial(explain, inputs))()
    return check_and_summarise(explained, executor)


def explain(inputs: AuditInputs) -> Explained:
    """Explain the sample's first rows, and measure reliance once for all the checks."""
    traffic, model = inputs.traffic, inputs.traffic.space.model
    step_log = StepLog(failures={inputs.failure.step: inputs.failure} if inputs.failure else {})
    local_models: list[LocalModel] = []
    picks = Picks(traffic)
    with step_log.step("explain", model):
        local_models, picks = explain_and_pick(inputs)
    attributions: tuple[Attribution, ...] = ()
    with step_log.step("contributions", model):
        attributions = attribute_picks(inputs, picks)
    features: list[int] = []
    with step_log.step("reliance", model):
        features = _features_to_check(inputs, local_models)  # it may screen them with queries
        if any(check.reads_reliance and _applies(check, inputs) for check in inputs.checks):
            for feature in features:
                traffic.reliance.sizes(feature)
    return Explained(inputs, local_models, features, step_log, picks, attributions)


def check_and_summarise(explained: Explained, executor: Executor) -> AuditResult:
    """Run the anchors, summaries and checks, side by side. A check may wait for the anchors."""
    await_anchors = executor.submit("anchors", partial(_find_anchors, explained))
    await_summaries = executor.submit("summaries", partial(_summarise, explained))
    checks = explained.inputs.checks
    await_checks = _start([check for check in checks if not check.reads_rules], explained, executor)
    anchors, anchors_log = await_anchors()
    with_rules = replace(explained, rules=anchors.in_rule_book)
    await_checks |= _start([check for check in checks if check.reads_rules], with_rules, executor)
    summaries, summaries_log = await_summaries()
    check_runs = [await_checks[check.name]() for check in checks]
    step_log = explained.step_log | anchors_log | summaries_log
    for check_run in check_runs:
        step_log |= check_run.step_log
    findings = most_pressing_first(fold_effects([f for run in check_runs for f in run.findings]))
    if findings:
        findings, impact_log = executor.submit("impact", partial(_weigh, explained, findings))()
        step_log |= impact_log
    if explained.inputs.settings.model.url:
        model = explained.inputs.traffic.space.model
        with step_log.step(_ENDPOINT_STEP, model):
            model.backend.require_unchanged()
        if _ENDPOINT_STEP in step_log.failures:
            return _result_without_answers(explained, step_log)
    return _build_result(explained, anchors, summaries, check_runs, findings, step_log)


def _start(
    checks: list[Check[Any]], explained: Explained, executor: Executor
) -> dict[str, Callable[[], _CheckRun]]:
    def start(check: Check[Any]) -> Callable[[], _CheckRun]:
        # One that cannot apply only says so, which is no step to show or to hand to a worker.
        runner = executor if _applies(check, explained.inputs) else InProcess()
        return runner.submit(check.name, partial(_run_check, explained, check))

    return {check.name: start(check) for check in checks}


def _result_without_answers(explained: Explained, step_log: StepLog) -> AuditResult:
    """Discard every step's work, since it may rest on the answers of more than one model."""
    failure = step_log.failures[_ENDPOINT_STEP]
    failed = Outcome("failed", "The endpoint failed before the audit ended.")
    runs = [
        _CheckRun(check_result(check, failed), [], StepLog()) for check in explained.inputs.checks
    ]
    only_failure = StepLog(step_log.cost, {_ENDPOINT_STEP: failure})
    unexplained = replace(
        explained, local_models=[], picks=Picks(explained.inputs.traffic), attributions=()
    )
    return _build_result(unexplained, Anchors((), RuleBook()), [], runs, [], only_failure)


def _applies(check: Check[Any], inputs: AuditInputs) -> bool:
    return check.applies_to(modality_class(inputs.settings.traffic.kind))


def _switched_off(inputs: AuditInputs) -> tuple[str, ...]:
    """Name the checks that apply to this kind of input, and that `checks.only` left out."""
    run = {check.name for check in inputs.checks}
    applicable = (check for check in all_checks(inputs.settings) if _applies(check, inputs))
    return tuple(check.name for check in applicable if check.name not in run)


def _features_to_check(inputs: AuditInputs, local_models: list[LocalModel]) -> list[int]:
    """Return all the features or, of very many, the most important, forbidden and watched ones."""
    space = inputs.traffic.space
    index_of = {name: index for index, name in enumerate(space.features)}
    ranked = global_importance([local.explanation for local in local_models], ())
    shortlist = space.shortlist([index_of[item.feature] for item in ranked])
    watched = (index_of[name] for name in inputs.history.watched if name in index_of)
    forbidden = forbidden_features(inputs.settings.policy, space, inputs.settings.traffic.one_hot)
    return sorted({*shortlist, *watched, *forbidden})


def _find_anchors(explained: Explained) -> tuple[Anchors, StepLog]:
    inputs, traffic = explained.inputs, explained.inputs.traffic
    anchors, step_log = Anchors((), RuleBook()), StepLog()
    with step_log.step("anchors", traffic.space.model):
        effects = [local.effects for local in explained.local_models[: inputs.plan.anchors.rows]]
        ids, rng = traffic.sample.ids, stream(inputs.settings.seed, "anchors")
        anchors = find_anchors(traffic.space, ids, effects, inputs.plan.anchors, rng)
        anchors = with_accuracy(anchors, inputs.labelled, inputs.settings.policy.false_alarm_rate)
    return anchors, step_log


def _summarise(explained: Explained) -> tuple[list[Summary], StepLog]:
    inputs, summaries, step_log = explained.inputs, [], StepLog()
    with step_log.step("summaries", inputs.traffic.space.model):
        wanted, alpha = inputs.settings.summaries, inputs.settings.policy.false_alarm_rate
        summaries += prototypes(inputs.traffic, explained.local_models, wanted.prototypes)
        summaries += soft_tree(inputs.traffic, wanted.tree_depth, alpha, inputs.settings.seed)
    return summaries, step_log


def _run_check(explained: Explained, check: Check[Any]) -> _CheckRun:
    settings, space = explained.inputs.settings, explained.inputs.traffic.space
    step_log = StepLog()
    if not _applies(check, explained.inputs):
        skipped = Outcome.not_applicable(f"{settings.traffic.kind}s")
        return _CheckRun(check_result(check, skipped), [], step_log)
    with step_log.step(check.name, space.model):
        try:
            outcome = check.run(explained.context_for(check))
        except QueriesSpentError as error:
            outcome = Outcome("inconclusive", error.message)
        if check.reads_reliance:
            outcome = replace(outcome, artefacts=[*outcome.artefacts, *space.artefacts])
        findings = [finding(settings.name, check, flag, space) for flag in outcome.flags]
        return _CheckRun(check_result(check, outcome), findings, step_log)
    # Only a check that raised gets here, as the step records an error and goes on.
    failed = Outcome("failed", step_log.failures[check.name].reason)
    return _CheckRun(check_result(check, failed), [], step_log)


def _weigh(explained: Explained, findings: list[Finding]) -> tuple[list[Finding], StepLog]:
    """Give the findings their impacts, and order them by those. If that fails, they stand."""
    step_log = StepLog()
    with step_log.step("impact", explained.inputs.traffic.space.model):
        findings = most_pressing_first(with_impacts(findings, explained.context_for()))
    return findings, step_log


def _build_result(
    explained: Explained,
    anchors: Anchors,
    summaries: list[Summary],
    check_runs: list[_CheckRun],
    findings: list[Finding],
    step_log: StepLog,
) -> AuditResult:
    inputs = explained.inputs
    settings, traffic = inputs.settings, inputs.traffic
    baseline = None if inputs.reference else next(iter(inputs.history.audits), None)
    space, sample = traffic.space, traffic.sample
    explanations = tuple(local.explanation for local in explained.local_models)
    picks, first_ids = explained.picks, set(sample.ids[: len(explanations)])
    picked = [local.explanation for local in picks.local_models.values()]
    not_words = [name for f, name in enumerate(space.features) if space.about(f) not in VOCABULARY]
    importance = global_importance(explanations, not_words)
    ranked = [item.feature for item in importance] or not_words
    model_version = space.model.identity.version or settings.model.version
    in_service = {"version": model_version, "is_retired": inputs.is_retired}
    if inputs.reference:
        distributions_before = distributions(inputs.reference, ranked)
    else:
        distributions_before = baseline.distributions if baseline else ()
    return AuditResult(
        id=inputs.audit_id(tuple(step_log.failures)),
        name=settings.name,
        status="incomplete" if step_log.failures else "complete",
        seed=settings.seed,
        version=version("xdl-monitor"),
        window=sample.window,
        baseline=baseline.id if baseline else None,
        model=space.model.info(tuple(space.inputs)).model_copy(update=in_service),
        rows=sample.rows.model_copy(update={"fingerprint": sample.fingerprint()}),
        inputs=inputs.hashes(),
        tables=inputs.tables,
        sampled_ids=sample.ids,
        larger_ids=inputs.larger.sample.ids if inputs.larger else (),
        accuracy=accuracy(inputs.labelled, settings.policy.false_alarm_rate),
        validation=validation(explained.context_for(), ranked),
        distributions=distributions(traffic, ranked),
        distributions_before=distributions_before,
        importance=importance,
        explanations=(*explanations, *(pick for pick in picked if pick.row not in first_ids)),
        picks=tuple(pick.row for pick in picked),
        attributions=explained.attributions,
        anchors=anchors.anchors,
        rule_book=anchors.rule_book,
        summaries=tuple(summaries),
        shown_rows=shown_rows(picks.cohort, picks.local_models, anchors.anchors),
        shown_features=shown_features(traffic, findings, importance),
        checks=tuple(run.result for run in check_runs),
        switched_off=_switched_off(inputs),
        findings=tuple(findings),
        warnings=(
            *inputs.warnings,
            *step_log.warnings,
            *broken_input_warnings(findings),
            *selective_label_warnings(inputs.labelled),
            *reliability_warnings(explanations),
        ),
        failures=tuple(step_log.failures.values()),
        cost=step_log.cost,
        settings=inputs.recorded_settings(),
        origins=settings.origins_for_the_record(),
    )
