"""Improves a draft audit file by loading it against the log, and seeing what that reveals."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from xdl_flows.init.classes import proposed_classes
from xdl_flows.init.columns.logged_answers import answers_column, follows_scores
from xdl_flows.init.columns.surplus import without_surplus
from xdl_flows.init.delay import label_delay
from xdl_flows.init.draft import WINDOWS, Draft
from xdl_flows.init.encodings import one_hot_groups
from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.errors import InputError, listing

_ENOUGH_ROWS = 1000


def refine(draft: Draft, reference: str | None, notes: list[str]) -> Draft:
    """Return the draft with its classes, window, label delay, encodings and logged answers.

    The `reference` is read only to name the classes. Messages for the user are added to `notes`.
    If the draft stops loading, it is returned as it then is.
    """
    prediction = draft.roles.prediction
    draft = _with_fitting_features(draft.with_roles(prediction=None), prediction, notes)
    load = partial(_with_classes, decisions=prediction, reference=reference, notes=notes)
    try:
        draft, inputs = load(draft)
        # Take the shortest window that holds enough rows, or all of them. Failing that, take none.
        for window in _longer_windows(draft):
            rows = inputs.traffic.sample.rows
            if draft.roles.time and rows.in_window < _ENOUGH_ROWS and rows.outside_window != 0:
                undated = replace(draft.with_roles(time=None), window=WINDOWS[0])
                draft = replace(draft, window=window) if window else undated
                draft, inputs = load(draft)
        if "labels.delay" not in draft.inherited and (delay := label_delay(inputs)):
            notes.append(
                f"Only rows older than the window have outcomes, so labels.delay is {delay!r}. "
                "Lengthen it if outcomes take longer to be final."
            )
            draft = replace(draft, delay=delay)
            draft, inputs = load(draft)
    except InputError:  # the caller loads the draft once more, and reports the error
        return draft.with_roles(prediction=prediction)
    traffic = inputs.traffic
    groups = one_hot_groups(traffic.sample.features) if draft.kind == "table" else {}
    if groups:
        notes.append(f"It found one-hot groups, and declared them: {listing(groups)}.")
    notes += traffic.space.model.warnings  # keep them, as some vanish once model.output is set
    kind = traffic.space.model.output_spec.kind
    draft = replace(draft, output=kind, one_hot=draft.one_hot | groups)
    return _with_prediction(draft, prediction, notes)


def _longer_windows(draft: Draft) -> tuple[str | None, ...]:
    """Return the windows to try after the first. None is the whole log."""
    if "traffic.window" in draft.inherited:
        return ()
    return WINDOWS[1:] if "traffic.time" in draft.inherited else (*WINDOWS[1:], None)


def _with_classes(
    draft: Draft, decisions: str | None, reference: str | None, notes: list[str]
) -> tuple[Draft, AuditInputs]:
    """Load the draft, naming the model's classes first if it cannot load without that."""
    try:
        return draft, draft.load_inputs()
    except InputError:
        for classes, evidence in proposed_classes(
            draft.with_roles(prediction=None), decisions, reference
        ):
            with suppress(InputError):
                named = replace(draft, classes=classes)
                inputs = named.load_inputs()
                notes.append(
                    f"model.classes is {listing(classes)}, the order that fits {evidence}."
                )
                return named, inputs
        raise


def _with_fitting_features(draft: Draft, prediction: str | None, notes: list[str]) -> Draft:
    """Pick the feature list under which a leftover column matches the model's output."""
    for features in draft.roles.other_features:
        alternative = draft.with_roles(features=features)
        if _logged_answers(replace(alternative, label=None)):
            return alternative
    if not draft.roles.shorter_features or _logged_answers(replace(draft, label=None)):
        return draft
    return without_surplus(
        draft, prediction, lambda trial, answers: _with_classes(trial, answers, None, [])[1], notes
    )


def _with_prediction(draft: Draft, named: str | None, notes: list[str]) -> Draft:
    """Set the prediction column: the one `named` like it if that loads, or else by value."""
    if named:
        answered = draft.with_roles(prediction=named)
        try:
            # Outcomes have settled the classes' names, so decisions name them only without any.
            return _with_classes(answered, None if draft.label else named, None, notes)[0]
        except InputError as error:
            notes.append(f"The column {named!r} was not taken for production's answers. {error}")
    return draft.with_roles(prediction=_logged_answers(draft) or _differing_scores(draft, notes))


def _differing_scores(draft: Draft, notes: list[str]) -> str | None:
    """Find logged scores that are nearly the model's, as when this is not the model served."""
    if draft.on_trial:  # guessed codes would explain the difference
        return None
    for name in draft.roles.like_answers:
        with suppress(InputError):
            traffic = draft.with_roles(prediction=name).load_inputs().traffic
            if traffic.sample.served is not None and follows_scores(
                traffic.space, traffic.sample.served
            ):
                notes.append(
                    f"The scores in {name!r} follow the model's, but are not the same, so replay "
                    "will say that this may not be the model that is served. If they are another "
                    "model's, remove traffic.prediction."
                )
                return name
    return None


def _logged_answers(draft: Draft) -> str | None:
    spare = [name for name in draft.roles.spare if name not in (draft.roles.features or ())]
    if spare:
        with suppress(InputError):
            # Protected columns are sampled beside the model's scores, whatever they hold.
            traffic = draft.with_roles(protected=spare).load_inputs().traffic
            return answers_column(traffic.space, traffic.sample.protected)
    return None
