"""Chooses the validation figures of a period from those that its audits recorded.

Nothing is pooled. Windows overlap and models change, so each figure stays that of one model on one
window, and a series holds only windows that share no rows.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta

from xdl_dashboards.report.content import ModelFigures, WindowFigures
from xdl_dashboards.report.period import separate_windows
from xdl_monitor.config.sections.inputs import LabelSettings
from xdl_monitor.results import AuditResult, Window
from xdl_monitor.results.wording import number

Namer = Callable[[AuditResult], str]


def model_namer(results: Sequence[AuditResult]) -> Namer:
    """Return a function that names each result's model, by as much as tells the models apart."""
    versions = {result.model.version for result in results}
    files = {(result.model.version, result.model.sha256) for result in results}
    cut_offs = {_cut_off(result) for result in results} - {None}

    def name(result: AuditResult) -> str:
        version, sha256 = result.model.version, result.model.sha256
        parts = [f"version {version}"] if version else []
        if sha256 and (not version or len(files) > len(versions)):
            parts.append(f"file {sha256[:8]}")
        if len(cut_offs) > 1 and (cut_off := _cut_off(result)) is not None:
            parts.append(f"cut-off {number(cut_off)}")
        return ", ".join(parts) or "the model"

    return name


def model_figures(result: AuditResult, name: Namer) -> ModelFigures:
    return ModelFigures(
        audit=result.id,
        model=name(result),
        info=result.model,
        window=result.window,
        rows_sampled=result.rows.sampled,
        label_delay=_label_delay(result),
        outcome_window=_outcome_window(result),
        accuracy=result.accuracy,
        recorded=result.validation,
    )


def performance_over_time(results: Sequence[AuditResult], name: Namer) -> list[WindowFigures]:
    """Return the results on each separate window of outcomes. Old audits have only accuracy."""
    series = []
    for result in separate_windows([r for r in results if _has_results(r)], _outcome_window):
        performance = result.validation.performance if result.validation else None
        series.append(
            WindowFigures(
                audit=result.id,
                model=name(result),
                window=_outcome_window(result),
                rows=performance.rows if performance else None,
                measures=performance.measures if performance else result.accuracy[:1],
            )
        )
    return series


def stability_over_time(results: Sequence[AuditResult], name: Namer) -> list[WindowFigures]:
    """Return the PSI of the model's output, and of the column that moved most, in each window."""
    compared = [result for result in results if result.validation and result.validation.stability]
    series = []
    for result in separate_windows(compared):
        assert result.validation
        outputs = [m for m in result.validation.stability if m.name != "psi"]
        series.append(
            WindowFigures(
                audit=result.id,
                model=name(result),
                window=result.window,
                rows=result.rows.sampled,
                measures=(*outputs, *result.validation.columns_by_shift()[:1]),
            )
        )
    return series


def _has_results(result: AuditResult) -> bool:
    return bool(result.validation.performance if result.validation else result.accuracy)


def _cut_off(result: AuditResult) -> float | None:
    if result.validation and result.validation.cut_off:
        return result.validation.cut_off.value
    stated: float | None = result.settings.get("model", {}).get("threshold")
    return stated


def _label_delay(result: AuditResult) -> timedelta | None:
    return LabelSettings(delay=result.settings.get("labels", {}).get("delay")).delay


def _outcome_window(result: AuditResult) -> Window:
    """Return the window whose outcomes the audit read, which ends `labels.delay` before its own."""
    since, until, delay = result.window.since, result.window.until, _label_delay(result)
    if since and until and delay:
        return Window(since=since - delay, until=until - delay)
    return result.window
