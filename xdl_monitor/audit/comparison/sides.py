"""Audits one model of a comparison as if it were in service, and pairs two models' rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from xdl_monitor.audit.assessment import check_and_summarise, explain
from xdl_monitor.audit.history import complete_history, history_before_loading
from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.audit.loading import InputLoader
from xdl_monitor.audit.steps import InProcess, Progress
from xdl_monitor.checks.cohort import Cohort, Labelled
from xdl_monitor.checks.registry import plan_checks
from xdl_monitor.config import Settings, override
from xdl_monitor.config.endpoints import without_secrets
from xdl_monitor.data.sample import Floats, Ints
from xdl_monitor.errors import InputError
from xdl_monitor.modalities.registry import modality_class
from xdl_monitor.results import AuditResult, CheckResult
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.results.segments import open_segments
from xdl_monitor.store import open_store, store_exists

_ALWAYS_RUN = "forbidden", "shortcut", "leak"
# One judges the log, which a challenger has none of, and the other judges the explainer.
_NEVER_RUN = "replay", "faithfulness"
_ROWS_EXPLAINED = 100


@dataclass(frozen=True)
class Side:
    """One model of a comparison, with its audit. `features` are those that the checks tested."""

    path: str
    inputs: AuditInputs
    result: AuditResult
    features: list[int]

    @property
    def traffic(self) -> Cohort:
        return self.inputs.traffic

    @property
    def alpha(self) -> float:
        return self.inputs.settings.policy.false_alarm_rate

    @property
    def caveats(self) -> list[str]:
        def checks(names: Collection[str], *statuses: str) -> list[CheckResult]:
            return [c for c in self.result.checks if c.name in names and c.status in statuses]

        uncleared = checks(("forbidden", "leak"), "inconclusive")
        untested = checks(("shortcut",), "skipped", "inconclusive")
        unsettled = checks(("confounding",), "inconclusive")
        return [
            *self.inputs.warnings,
            *(caveat for check in self.result.checks for caveat in check.caveats),
            *(f"Not every feature was cleared by {c.name}. {c.reason}" for c in uncleared),
            *(f"Shortcuts were not ruled out. {check.reason}" for check in untested),
            *(f"Confounding was not settled for {check.reason}" for check in unsettled),
        ]


def for_comparison(settings: Settings) -> Settings:
    """Turn off the work that does not bear on the choice."""
    is_slow = modality_class(settings.traffic.kind).has_query_budget()
    wanted = (check.name for check in plan_checks(settings) if check.name not in _NEVER_RUN)
    return override(
        settings,
        checks={"only": tuple(dict.fromkeys([*_ALWAYS_RUN, *wanted]))},
        explain={"rows": 0 if is_slow else _ROWS_EXPLAINED},
        anchors={"rows": 0},
        summaries={"prototypes": 0, "tree_depth": 0},
    )


def audit_side(
    settings: Settings,
    until: datetime | None,
    progress: Progress,
    champion: Side | None = None,
    name: str | None = None,
) -> Side:
    """Audit one model. A challenger gets its `champion`'s oracles, and only its real outcomes."""
    progress("sample")
    artefacts = champion.result.artefacts() if champion else ()
    saved = {item.key: item.content for item in artefacts if item.key and item.content}
    inputs = _load(settings, until, saved)
    if champion:
        inputs = _with_segments_of(champion, _with_outcomes_of(champion, inputs))
    else:
        inputs = _without_logged_answers(inputs)
    progress("explain")
    explained = explain(inputs)
    result = check_and_summarise(explained, InProcess(progress))
    if result.failures and settings.model.url:
        raise InputError(result.failures[0].reason)
    if result.failures:
        raise RuntimeError(f"{result.failures[0].step} failed: {result.failures[0].reason}")
    path = settings.versioned(settings.model.path or without_secrets(str(settings.model.url)))
    return Side(name or path, inputs, result, explained.features_to_check)


def shared_rows(one: Cohort, other: Cohort) -> tuple[Ints, Ints]:
    """Return the positions, in each, of the rows that both have, in the first one's order."""
    _, ours, theirs = np.intersect1d(one.sample.ids, other.sample.ids, return_indices=True)
    order = np.argsort(ours)
    return ours[order], theirs[order]


def renumbered(answers: Floats, own: tuple[str, ...], wanted: tuple[str, ...]) -> Floats:
    """Convert positions among the `own` classes to those among the `wanted`. Others stay."""
    converted = answers.copy()
    for position, name in enumerate(own):
        converted[answers == position] = wanted.index(name) if name in wanted else np.inf
    return converted


def _load(settings: Settings, until: datetime | None, artefacts: dict[str, str]) -> AuditInputs:
    """Load the window with the store's baselines, which some findings can only be judged by."""
    if not store_exists(settings):
        return InputLoader.open(settings, AuditHistory(artefacts=artefacts)).load(until)
    with open_store(settings) as store:
        history = history_before_loading(store, settings)
        history = replace(history, artefacts={**history.artefacts, **artefacts})
        inputs = complete_history(store, InputLoader.open(settings, history).load(until))
    return replace(inputs, history=replace(inputs.history, artefacts=artefacts))


def _without_logged_answers(inputs: AuditInputs) -> AuditInputs:
    """Leave the model to be judged by its own answers, as the challenger is, and not by the log."""
    before, labelled = inputs.traffic, inputs.labelled
    traffic = replace(before, sample=replace(before.sample, served=None))
    if labelled:
        matured, tested = (
            traffic if c is before else c for c in (labelled.matured, labelled.tested)
        )
        labelled = replace(labelled, matured=matured, tested=tested)
    return replace(inputs, traffic=traffic, labelled=labelled)


def _with_segments_of(champion: Side, inputs: AuditInputs) -> AuditInputs:
    """Have the champion's segments tested again, so that the same rows get the same finding."""
    segments = *inputs.history.segments, *open_segments(champion.result.all_findings())
    latest = {segment.subject: segment for segment in segments}
    return replace(inputs, history=replace(inputs.history, segments=tuple(latest.values())))


def _with_outcomes_of(champion: Side, inputs: AuditInputs) -> AuditInputs:
    """Drop the outcomes that were filled in for refused rows. Only the champion can show which."""
    ours, theirs = champion.inputs.labelled, inputs.labelled
    if ours is None or ours.filled is None or theirs is None:
        return inputs

    def observed(cohort: Cohort, like: Cohort) -> Cohort:
        rows, their_rows = shared_rows(like, cohort)
        labels = cohort.labels.copy()
        labels[their_rows[np.isnan(like.labels[rows])]] = np.nan
        return replace(cohort, labels=labels)

    cohorts = observed(theirs.matured, ours.matured), observed(theirs.tested, ours.tested)
    return replace(inputs, labelled=Labelled(*cohorts, theirs.filled))
