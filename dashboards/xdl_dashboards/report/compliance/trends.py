"""The sections on change: results over time, and stability against the reference."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

from xdl_dashboards.charts.validation import Point, draw_over_time
from xdl_dashboards.report.blocks import BREAK, Block, Chart, Paragraph, Section, Span, Table, Text
from xdl_dashboards.report.compliance import cells
from xdl_dashboards.report.content import ModelFigures, Report, WindowFigures
from xdl_monitor.results import Measure
from xdl_monitor.results.wording import count

_MAX_WINDOWS = 26
_MAX_COLUMNS = 15
_MAX_FIGURES = 4
_PSI_LIMITS = (0.1, 0.25)
_SHIFTS = ("little", "moderate", "large")
_NO_REFERENCE = "there is no reference. Set reference.source to data from when it was approved"
_PSI_NOTE = (
    "The population stability index compares two samples bin by bin: the reference's tenths, or "
    "its commonest categories, and missing values. By custom, a shift is moderate from 0.1 and "
    "large from 0.25. A shift is no fault in itself, and raises no finding."
)


def over_time(report: Report) -> Section:
    series, blocks = report.performance_over_time, list[Block]()
    # One window is worth listing only if it is not the one that the report gives in full.
    if {window.audit for window in series} - {model.audit for model in report.figures}:
        latest = report.figures[-1]
        name = cells.main_class(latest.info.classes)
        wanted = [("auc", None), ("gini", None), ("accuracy", None), ("outcome_share", name)]
        wanted += [(n, None) for n in ("brier_score", "r_squared", "mean_absolute_error")]
        wanted += [("mean_error", None), ("mean_outcome", None)]
        keys = [key for key in wanted if any(key in cells.by_key(w.measures) for w in series)]
        keys = keys[:_MAX_FIGURES]
        titles = [cells.label(key, latest) for key in keys]
        blocks = [
            Paragraph(_how_chosen(series)),
            *_chart(series, keys[0], titles[0], _on_the_reference(latest, keys[0])),
            *_table(series, "Outcomes of", titles, _figures(keys)),
        ]
    elif series:
        blocks = [Paragraph("No trend can be stated: the period has one separate window.")]
    return Section("over-time", "Results over time", blocks)


def stability(report: Report) -> Section:
    blocks = cells.headed(report.figures, [_latest_psi(model) for model in report.figures])
    if len(series := report.stability_over_time) > len(report.figures):
        key = series[-1].measures[0].name, None
        has_columns = any(m.name == "psi" for window in series for m in window.measures)
        titles = [cells.label(key, report.figures[-1])]
        titles += ["Moved most", "Its PSI"] if has_columns else []

        def row(window: WindowFigures) -> list[Text]:
            column = next((m for m in window.measures if m.name == "psi"), None)
            return [*_figures([key])(window), column.subject if column else "–", cells.cell(column)]

        blocks += [Paragraph("Over time", "heading"), *_chart(series, key, titles[0])]
        blocks += _table(series, "Traffic of", titles, row if has_columns else _figures([key]))
    return Section("stability", "Stability (PSI)", blocks)


def shift(psi: Measure) -> str:
    """Name the size of a shift, or the two sizes between which its interval lies."""
    sizes = (_SHIFTS[bisect_right(_PSI_LIMITS, end or 0)] for end in psi.interval or ())
    return " to ".join(dict.fromkeys(sizes))


def _latest_psi(model: ModelFigures) -> list[Block]:
    if (recorded := model.recorded) is None:
        return []
    if not recorded.stability:
        why = "the rows are too few" if recorded.reference_rows else _NO_REFERENCE
        return [Paragraph(f"PSI cannot be stated, as {why}.")]
    outputs = [measure for measure in recorded.stability if measure.name != "psi"]
    columns = recorded.columns_by_shift()
    names = {"score_psi": "The model's score", "decision_psi": "The model's answers"}
    rows: list[list[Text]] = [
        [Span(names[m.name], "bold") if m in outputs else m.subject, cells.in_line(m), shift(m)]
        for m in (*outputs, *columns[:_MAX_COLUMNS])
    ]
    lead = (
        f"{count(model.rows_sampled, 'row')} from {model.window}, against "
        f"{recorded.reference_rows:,} of the reference."
    )
    if len(columns) > _MAX_COLUMNS:
        lead += f" Of the {len(columns)} main columns, these moved most."
    if len(model.info.classes) > 2 and model.info.output != "labels":
        lead += " The score is that of the class that the model answers."
    return [Paragraph(lead), Table(["Of", "PSI", "Shift"], rows), Paragraph(_PSI_NOTE, "quiet")]


def _how_chosen(series: Sequence[WindowFigures]) -> str:
    if any(window.window.until is None for window in series):
        return "Each row is one audit. The log has no times, so they may have rows in common."
    return "Each row is one audit's window. Where windows overlap, only the newest is shown."


def _figures(keys: Sequence[cells.Key]) -> Callable[[WindowFigures], list[Text]]:
    return lambda window: [cells.cell(cells.by_key(window.measures).get(key)) for key in keys]


def _on_the_reference(model: ModelFigures, key: cells.Key) -> float | None:
    reference = model.recorded and model.recorded.reference
    measure = reference and reference.measure(*key)
    return measure.value if measure else None


def _chart(
    series: Sequence[WindowFigures], key: cells.Key, title: str, reference: float | None = None
) -> list[Block]:
    points = [
        Point(window.model, window.window.since, measure)
        for window in series
        if window.window.since and (measure := cells.by_key(window.measures).get(key))
    ]
    if len({point.date for point in points}) < 2:
        return []
    return [Chart(draw_over_time(points, title, reference, is_share=key[0] in cells.SHARES), title)]


def _table(
    series: Sequence[WindowFigures],
    first_title: str,
    titles: Sequence[str],
    figures: Callable[[WindowFigures], list[Text]],
) -> list[Block]:
    has_models = len({window.model for window in series}) > 1

    def basis(window: WindowFigures) -> Text:
        rows = count(window.rows, "row") if window.rows else "rows not recorded"
        under = f"{rows}, {window.model}" if has_models else rows
        return [cells.dates(window.window), BREAK, Span(under, "quiet")]

    rows = [[basis(window), *figures(window)] for window in series[-_MAX_WINDOWS:]]
    blocks: list[Block] = [Table([first_title, *titles], rows)]
    if len(series) > len(rows):
        more = f"These are the last {len(rows)} of {len(series):,}. The JSON report has them all."
        blocks.append(Paragraph(more, "quiet"))
    return blocks
