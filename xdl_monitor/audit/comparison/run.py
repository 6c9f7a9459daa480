"""The steps of a comparison: audit both models, set them side by side, and give a verdict."""

import os
from collections.abc import Sequence

from xdl_monitor.audit.comparison import verdict
from xdl_monitor.audit.comparison.accuracy import compare_accuracy
from xdl_monitor.audit.comparison.challenger import adapt
from xdl_monitor.audit.comparison.decisions import changed_decisions
from xdl_monitor.audit.comparison.findings import compare_findings, unavailable_features
from xdl_monitor.audit.comparison.metrics import AUC_MARGIN, LOSS_MARGIN, Margins
from xdl_monitor.audit.comparison.reliance import compare_reliance
from xdl_monitor.audit.comparison.sides import Side, audit_side, for_comparison
from xdl_monitor.audit.steps import Progress, silent
from xdl_monitor.audit.versions import with_main_model
from xdl_monitor.config import SettingsLike, as_settings
from xdl_monitor.config.times import TimeLike, parse_time
from xdl_monitor.errors import InputError
from xdl_monitor.models.outputs.cut_off import has_cut_off, known_cut_off
from xdl_monitor.results import ComparedModel, Comparison
from xdl_monitor.store import stored_findings
from xdl_monitor.traffic.sources.tables.opening import pinned_tables


@pinned_tables()
def compare(
    settings: SettingsLike,
    other_model: SettingsLike,
    until: TimeLike | None = None,
    *,
    other_features: Sequence[str] | None = None,
    other_threshold: float | None = None,
    loss_margin: float = LOSS_MARGIN,
    auc_margin: float = AUC_MARGIN,
    held_out: bool = False,
    progress: Progress = silent,
) -> Comparison:
    """Hold a challenger against the current model on the same rows, as `xdl compare` does.

    It compares their accuracy, their decisions and their findings. Nothing is stored.
    See docs/compare.md.

    Parameters
    ----------
    settings
        An audit file's path, a dictionary shaped like that file, or a `Settings`. It names the
        current model, the traffic, the outcomes and the policy.
    other_model
        The challenger's path, `models:/` URI or endpoint's URL. Or its own audit file or settings,
        of which only the model and its columns are read.
    until
        The end of the window. By default it is just after the newest row. The challenger must not
        have been trained on the window's rows.
    other_features, other_threshold
        The challenger's columns and its cut-off, if they are not the current model's.
    loss_margin, auc_margin
        How much less accurate the challenger may be: a share of the current model's loss, and a
        fall in AUC.
    held_out
        Vouches that the challenger was not trained on these rows, however well it fits them.
    progress
        Is called with each step's name as it starts.

    Returns
    -------
    Comparison
        Its `gate` says whether the challenger is fit to release, and why not.

    Examples
    --------
    >>> print(compare("audit.toml", "retrained.onnx").summary)
    """
    until, margins = parse_time(until), Margins(loss_margin, auc_margin)
    if other_threshold is not None and not 0 < other_threshold < 1:
        raise InputError("The challenger's threshold must be above 0 and below 1.")
    settings = for_comparison(with_main_model(as_settings(settings), until))
    current = audit_side(settings, until, progress)
    # Rows that are logged meanwhile must not move the challenger's window.
    until = current.result.window.until or until
    challenger = adapt(
        settings, current.traffic, other_model, other_features, until, other_threshold
    )
    is_file = isinstance(other_model, str | os.PathLike) and not challenger.settings.model.url
    name = str(other_model) if is_file else None
    other = audit_side(challenger.settings, until, progress, current, name)
    if set(current.result.model.classes) != set(other.result.model.classes):
        raise InputError(f"{other.path} does not have the same classes as {current.path}.")

    findings = compare_findings(current.result, other.result, stored_findings(settings))
    unavailable = unavailable_features(current.result, other.result)
    accuracy = compare_accuracy(current, other, margins, unavailable, held_out=held_out)
    decisions = changed_decisions(current, other)
    reliance = compare_reliance(current, other)
    for side in (current, other):
        side.traffic.space.model.backend.require_unchanged()

    case = verdict.Case(current.path, other.path, accuracy, decisions, findings, reliance)
    return Comparison(
        preferred=case.preferred,
        summary=case.summary,
        gate=case.gate,
        window=current.result.window,
        rows=decisions.rows,
        accuracy=accuracy,
        decisions=decisions,
        findings=findings,
        untrustworthy=reliance.untrustworthy,
        current=_described(current, reliance.current_share),
        other=_described(other, reliance.other_share),
        difference=reliance.current_share - reliance.other_share,
        interval=reliance.interval,
        reliance=reliance.gaps,
        is_by_removal=reliance.is_by_removal,
        warnings=tuple(dict.fromkeys([*challenger.warnings, *_caveats(current, other)])),
    )


def _caveats(current: Side, other: Side) -> list[str]:
    """Return both audits' caveats, and name the model where one holds for only that model."""
    shared = {*current.caveats} & {*other.caveats}
    return [
        caveat if caveat in shared else f"{side.path}: {caveat}"
        for side in (current, other)
        for caveat in side.caveats
    ]


def _described(side: Side, resting_share: float) -> ComparedModel:
    result, spec = side.result, side.traffic.space.model.output_spec
    xgem = [check for check in result.checks if check.name == "confounding"]
    error = result.accuracy[0].value if result.accuracy else None
    return ComparedModel(
        path=side.path,
        model=result.model,
        threshold=(known_cut_off(spec) or 0.5) if has_cut_off(spec) else None,
        resting_share=resting_share,
        error=1 - error if error is not None and spec.classes else error,
        findings=result.findings,
        confounding=tuple(m for check in xgem for m in check.measures if m.name == "directional"),
        confidence=next((b for check in xgem for b in check.evidence if b.kind == "series"), None),
    )
