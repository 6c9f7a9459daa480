"""Runs `xdl init`: writes the audit file, tries it, and tells the user what is left to do."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from xdl_flows.init import choices
from xdl_flows.init.codes.names import (
    require_confirmed_names,
    with_confirmed_names,
    with_trial_names,
)
from xdl_flows.init.columns.order import order_warning
from xdl_flows.init.draft import Draft
from xdl_flows.init.favourable import favourable_class
from xdl_flows.init.inheritance import inherited_values, with_inherited
from xdl_flows.init.naming import audit_name
from xdl_flows.init.paths import relative_path, traffic_source
from xdl_flows.init.refine import refine
from xdl_flows.init.survey import Survey
from xdl_flows.init.targets.choice import describe_target, find_targets, with_target
from xdl_flows.init.targets.columns import other_outcomes
from xdl_flows.terminal import console
from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.checks.disparity.selections import SIDES
from xdl_monitor.config import Settings, as_settings
from xdl_monitor.errors import InputError, listing
from xdl_monitor.locations import write_atomically
from xdl_monitor.modalities.registry import has_query_budget
from xdl_monitor.models.backends.endpoints.address import names_an_endpoint
from xdl_monitor.models.backends.endpoints.meter import shared_meters
from xdl_monitor.models.outputs.cut_off import CutOffFromLog, known_cut_off
from xdl_monitor.models.signature import InputSpec
from xdl_monitor.traffic.sources.sql.source import is_database


@shared_meters(reuses_answers=True)  # the draft is loaded many times, with the same rows
def write_audit_file(
    model: str,
    traffic: str,
    out: Path,
    *,
    label: str | None,
    table: str | None,
    reference: str | None = None,
    threshold: float | None = None,
    favourable: str | None = None,
    output_name: str | None = None,
    trust_code: bool = False,
    headers: dict[str, str] | None = None,
    extends: str | None = None,
) -> None:
    """Write an audit file to `out`. If it will not run, write it and raise `InputError`."""
    inherited = inherited_values(extends, out)
    settings = _first_settings(model, table, headers or {}, trust_code, extends)
    label, table = label or settings.traffic.label, settings.traffic.table
    _check_options(traffic, table or settings.traffic.query, reference, threshold)
    survey = Survey(settings, traffic, label)
    if survey.kind == "question" and (threshold or favourable or reference):
        raise InputError(
            "--threshold, --favourable and --reference do not apply to a model of questions."
        )
    notes: list[str] = []
    source = traffic_source(traffic, out, notes)
    draft = Draft(
        out=out,
        name=audit_name(out, model, source, table, output_name, extends),
        extends=extends and relative_path(extends, out),
        inherited=inherited,
        model=relative_path(model, out),
        source=source,
        table=table,
        label=label,
        roles=survey.guess_roles(),
        kind=survey.kind,
        packing=survey.packing,
        is_endpoint=bool(settings.model.url),
        headers=headers or {},
        trust_code=trust_code,
        threshold=threshold or settings.model.threshold,
        output_name=output_name,
        one_hot=survey.dummies,
    )
    if survey.dummies:
        notes.append(f"The model's dummy columns are made from {listing(survey.dummies)}.")
    with _explain_write_errors(out):
        out.parent.mkdir(parents=True, exist_ok=True)  # the draft's paths are relative to it
    reference = relative_path(reference, out) if reference else None
    draft = _improve(draft, survey, reference, notes)
    draft = replace(
        draft,
        name=audit_name(out, model, source, table, draft.output_name, extends),
        reference=reference,
        favourable=favourable or inherited.get("checks.disparity.favourable"),
    )
    _try_and_write(draft, survey.specs, notes)


def _check_options(
    traffic: str, table: str | None, reference: str | None, threshold: float | None
) -> None:
    if threshold is not None and not 0 < threshold < 1:
        raise InputError("--threshold must lie between 0 and 1.")
    if reference and is_database(reference):
        raise InputError("--reference takes files. Name a database under [reference] afterwards.")
    if is_database(traffic) and table is None:
        raise InputError("Name the database's table with --table.")


def _first_settings(
    model: str, table: str | None, headers: dict[str, str], trust_code: bool, extends: str | None
) -> Settings:
    """Return just enough settings to open the model and the log."""
    where = {"url": model, "headers": headers} if names_an_endpoint(model) else {"path": model}
    trust = {"trust_code": True} if trust_code else {}
    sections = {"model": where | trust, "traffic": {"table": table} if table else {}}
    return as_settings(sections | {"extends": extends} if extends else sections)


def _improve(draft: Draft, survey: Survey, reference: str | None, notes: list[str]) -> Draft:
    """Fill in what only running the model shows: its target, its classes and its codes."""
    draft = with_inherited(_with_targets(draft, survey, notes), survey)
    notes += draft.roles.doubts
    draft = with_trial_names(draft, survey.specs, survey.log, notes)
    draft = with_target(draft, notes)
    draft = with_inherited(refine(draft, reference, notes), survey)
    return with_confirmed_names(draft, notes)


def _with_targets(draft: Draft, survey: Survey, notes: list[str]) -> Draft:
    """List the model's targets if it has several, and keep their outcomes out of the features."""
    if draft.kind == "question":
        return draft
    specs, log = survey.specs, survey.log
    if not (targets := find_targets(with_trial_names(draft, specs, log, []), specs)):
        return draft
    outcomes = other_outcomes(draft.roles, specs, log.columns, draft.label, targets)
    if outcomes and draft.roles.candidates:
        notes.append(f"It took {listing(outcomes)} for outcomes, and not for features.")
    # A column's name does not say which target's answers it has, so values must show that.
    roles = replace(survey.guess_roles(outcomes), prediction=None)
    return replace(draft, roles=roles, targets=targets)


def _try_and_write(draft: Draft, specs: Sequence[InputSpec], notes: list[str]) -> None:
    """Load the finished draft as an audit would, write it, and say what to do next."""
    try:
        require_confirmed_names(draft)
        inputs = draft.load_inputs()
    except InputError as fault:
        _write(draft, [], [*notes, *_feature_count_notes(draft, specs)])
        console.tell(f"It needs a change. {fault}", "yellow")
        raise InputError(f"{draft.out} will not run until that is changed.") from None
    draft, messages = _with_choices(draft, inputs)
    # The plan of a trial on few rows says nothing of the audit's.
    of_trial = inputs.plan.warnings if has_query_budget(inputs.settings) else ()
    notes += (warning for warning in inputs.warnings if warning not in of_trial)
    roles = draft.roles
    if draft.kind == "table" and len(roles.features or ()) > 1 and roles.is_order_guessed:
        notes += filter(None, [order_warning(inputs)])
    if draft.kind == "text":
        notes += filter(None, [choices.describe_texts(roles)])
    _write(draft, messages, notes)
    console.say(f"Read it through, then run: xdl audit {shlex.quote(str(draft.out))}")


def _feature_count_notes(draft: Draft, specs: Sequence[InputSpec]) -> list[str]:
    features = draft.roles.features
    if draft.kind != "table" or features is None or len(features) == len(specs):
        return []
    if draft.is_endpoint and specs[0].repeats:  # it does not say how many it takes
        return []
    return [
        f"The model takes {len(specs)} columns, and {len(features)} could be its features: "
        f"{listing(features)}. Correct traffic.features."
    ]


def _with_choices(draft: Draft, inputs: AuditInputs) -> tuple[Draft, list[str]]:
    """Fill in the cut-off and the favourable class if known, and describe every choice."""
    traffic = inputs.traffic
    output_spec = traffic.space.model.output_spec
    messages = [choices.describe_window(draft.roles.time and draft.window, traffic.sample.rows)]
    if draft.packing:
        messages.append(choices.describe_format(draft.packing["format"]))
    messages += choices.describe_rows(draft.roles)
    if draft.kind == "question":
        return draft, messages
    messages.append(choices.describe_baseline(inputs))
    messages.append(choices.describe_answers(draft.roles.prediction))
    decisions = output_spec.classes or SIDES
    favourable = draft.favourable or favourable_class(output_spec.classes)
    messages += filter(None, [choices.describe_cut_off(output_spec, draft.threshold)])
    if favourable or inputs.settings.policy.protected:  # only disparity needs it
        messages.append(choices.describe_favourable(favourable, decisions, bool(draft.favourable)))
    draft = replace(draft, favourable=favourable, decisions=decisions)
    cut_off = known_cut_off(output_spec)
    if draft.threshold or isinstance(output_spec.task, CutOffFromLog):
        return replace(draft, threshold=cut_off), messages
    # Written down, the model's own cut-off would overrule that of the model that replaces it.
    return replace(draft, own_cut_off=cut_off), messages


def _write(draft: Draft, messages: list[str], notes: list[str]) -> None:
    with _explain_write_errors(draft.out):
        write_atomically(draft.out, draft.text(), is_private=False)
    console.say(f"Wrote {draft.out}, for an audit named {draft.name!r}.")
    for message in (*describe_target(draft), *messages):
        console.tell(message)
    for note in dict.fromkeys(notes):
        console.tell(note, "yellow")


@contextmanager
def _explain_write_errors(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
