"""The messages in which `xdl init` states the choices that verdicts will depend on."""

import json

from xdl_flows.init.columns.roles import Roles
from xdl_monitor.audit.inputs import AuditInputs
from xdl_monitor.errors import listing
from xdl_monitor.models.outputs.cut_off import CutOffFromLog, has_cut_off, known_cut_off
from xdl_monitor.models.outputs.spec import OutputSpec
from xdl_monitor.results import RowCounts
from xdl_monitor.results.wording import count


def describe_window(window: str | None, rows: RowCounts) -> str:
    in_log = rows.in_window + (rows.outside_window or 0)
    if window is None:
        return f"Window: the whole log, of {count(in_log, 'row')}, as traffic.time is not set."
    of_log = "" if rows.outside_window is None else f"{rows.in_window:,} of the log's "
    return (
        f"Window: the last {window} (traffic.window), which holds {of_log}{count(in_log, 'row')}."
    )


def describe_format(name: str) -> str:
    return (
        f"Format: {name!r} (traffic.format), so each entry is a whole request. The rows of a batch "
        "get the ids ID#0, ID#1 and so on, which late labels must use."
    )


def describe_rows(roles: Roles) -> list[str]:
    messages = [
        f"Row id: {roles.id!r} (traffic.id). Rows that share one count as one request."
        if roles.id
        else "Row id: none that is unique in the log, so rows go by position (traffic.id)."
    ]
    if roles.group:
        messages.append(
            f"Group: {roles.group!r} (traffic.group), which repeats. Rows that share one do not "
            "count as independent."
        )
    return messages


def describe_texts(roles: Roles) -> str | None:
    """Say whether the model gets one text or a pair, if the log would allow either."""
    features = roles.features or []
    if len(features) == 2:
        return (
            f"Texts: pairs of {features[0]!r} and then {features[1]!r} (traffic.features). Correct "
            "that if the model takes them in the other order, or takes only one."
        )
    if pair := next((way for way in roles.other_features if len(way) == 2), None):
        return (
            f"Texts: {listing(features)} alone (traffic.features). Does the model take pairs? Then "
            f"set traffic.features = {json.dumps(pair, ensure_ascii=False)}, in the model's order."
        )
    return None


def describe_baseline(inputs: AuditInputs) -> str:
    if inputs.reference is None:
        return (
            "Baseline: none, so the first audit cannot tell what has changed. Give the model's "
            "validation data as --reference, or set reference.source."
        )
    rows = count(inputs.reference.sample.rows.in_window, "row")
    if inputs.labelled_reference:
        return f"Baseline: the reference (reference.source), of {rows} with outcomes."
    return (
        f"Baseline: the reference (reference.source), of {rows}. It has no outcomes, so "
        "performance is compared with the first audits."
    )


def describe_answers(column: str | None) -> str:
    if column is None:
        return (
            "Logged answers: none found (traffic.prediction), so audits cannot confirm that this "
            "is the model in production."
        )
    return f"Logged answers: {column!r} (traffic.prediction)."


def describe_cut_off(output: OutputSpec, given: float | None) -> str | None:
    if not has_cut_off(output):
        return None
    if (cut_off := known_cut_off(output)) is None:
        return (
            "Cut-off: not known, so audits assume 0.5, and cannot clear what depends on it. If you "
            "know the probability at which production decides, set model.threshold, or give "
            "--threshold."
        )
    is_logged = isinstance(output.task, CutOffFromLog)
    origin = "as given" if given else "from the logged decisions" if is_logged else "from the model"
    return f"Cut-off: {output.classes[1]!r} from {cut_off:g} (model.threshold), {origin}."


def describe_favourable(favourable: str | None, options: tuple[str, ...], is_given: bool) -> str:
    if favourable is None:
        return (
            "Favourable decision: not known, so audits may not tell which group is worse off. Set "
            f"checks.disparity.favourable to one of {listing(options)}, or give --favourable."
        )
    origin = "as given" if is_given else "going by the classes' names"
    return f"Favourable decision: {favourable!r} (checks.disparity.favourable), {origin}."
