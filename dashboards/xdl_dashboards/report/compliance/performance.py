"""The sections on how well each model in service does: its figures, errors and calibration."""

from collections.abc import Sequence

from xdl_dashboards.charts.validation import draw_calibration
from xdl_dashboards.report.blocks import BREAK, Block, Chart, Paragraph, Section, Span, Table, Text
from xdl_dashboards.report.compliance import cells
from xdl_dashboards.report.content import ModelFigures
from xdl_monitor.results import Measure
from xdl_monitor.results.validation import CalibrationBand, Performance
from xdl_monitor.results.wording import count, percent

_MAX_CLASSES_IN_MATRIX = 7
_MAX_CONFUSIONS = 12
_OTHER = "any other class"
_NO_SCORES = "The model gives only labels, so AUC, Gini and calibration cannot be stated."
_NO_PROBABILITIES = "The model gives no probabilities, so its calibration cannot be stated."
_BELOW_A_CONSTANT = (
    "Always answering the commonest outcome would be right more often than the model is. That can "
    "be by design, where the cut-off is set to catch a rare outcome: see its recall and precision."
)
_OF_MANY_CLASSES = (
    "AUC is the mean over the commonest classes, each against the rest. The Brier score is halved, "
    "so that it runs from 0 to 1."
)


def sections(models: Sequence[ModelFigures]) -> list[Section]:
    parts = (
        ("accuracy", "Performance", _figures),
        ("confusion", "Confusion matrix", _confusion),
        ("calibration", "Calibration", _calibration),
    )
    return [
        Section(name, title, cells.headed(models, [blocks(model) for model in models]))
        for name, title, blocks in parts
    ]


def _figures(model: ModelFigures) -> list[Block]:
    if (recorded := model.recorded) is None:
        return _of_an_old_audit(model)
    if (now := recorded.performance) is None:
        missing = (
            "AUC, Gini, accuracy, the confusion matrix" if model.info.classes else "Errors, R²"
        )
        why = recorded.why_no_performance
        return [Paragraph(f"{missing} and calibration cannot be stated. {why}", "caveat")]
    then = cells.by_key(recorded.reference.measures) if recorded.reference else {}
    rows: list[list[Text]] = [
        [
            _term(key, model),
            *([cells.cell(then.get(key))] if then else []),
            cells.cell(measure),
        ]
        for key, measure in cells.by_key(now.measures).items()
        if key[1] is None or len(model.info.classes) == 2
    ]
    lead = f"These figures rest on {_rows(now)} from {model.outcome_window}"
    if recorded.reference:
        lead += f", and on {_rows(recorded.reference)} from the reference"
    lead += f". Under each is its {percent(recorded.confidence)} interval."
    columns = ["Figure", *(["Reference"] if then else []), "Latest window"]
    blocks: list[Block] = [Paragraph(lead), Table(columns, rows)]
    if _loses_to_a_constant(now):
        blocks.append(Paragraph(_BELOW_A_CONSTANT, "caveat"))
    if model.info.output == "labels":
        blocks.append(Paragraph(_NO_SCORES, "caveat"))
    elif len(model.info.classes) > 2:
        blocks.append(Paragraph(_OF_MANY_CLASSES, "quiet"))
    elif model.info.classes and not now.measure("auc"):
        blocks.append(Paragraph("One outcome is too rare for AUC and Gini to be stated.", "caveat"))
    return blocks


def _loses_to_a_constant(now: Performance) -> bool:
    accuracy, constant = now.measure("accuracy"), now.measure("constant_accuracy")
    high = accuracy.interval[1] if accuracy and accuracy.interval else None
    return high is not None and constant is not None and high < (constant.value or 0)


def _of_an_old_audit(model: ModelFigures) -> list[Block]:
    missing = "AUC, calibration, the confusion matrix, PSI and results by group"
    blocks: list[Block] = [Paragraph(f"{missing} were not recorded. {cells.TOO_OLD}", "caveat")]
    if rows := [[_term((m.name, m.subject), model), cells.cell(m)] for m in model.accuracy]:
        blocks.append(Table(["Figure", f"On the outcomes of {model.outcome_window}"], rows))
    return blocks


def _term(key: cells.Key, model: ModelFigures) -> Text:
    return [Span(cells.label(key, model), "bold"), BREAK, Span(cells.TERMS[key[0]][1], "quiet")]


def _rows(performance: Performance) -> str:
    how = ", sampled by outcome and weighted back," if performance.is_weighted else ""
    return f"{count(performance.rows, 'row')} with outcomes{how}"


def _performance(model: ModelFigures) -> Performance | None:
    return model.recorded.performance if model.recorded else None


def _confusion(model: ModelFigures) -> list[Block]:
    if not (now := _performance(model)) or not now.confusion:
        return []
    cut_off = model.recorded and model.recorded.cut_off
    lead = f"The same {count(now.rows, 'row')}, by their outcome and the model's answer"
    lead += f" at the cut-off of {cut_off.value:g}." if cut_off else "."
    if now.is_weighted:
        lead += " The counts are weighted up to all of the window's rows with outcomes."
    is_small = len(now.confusion.classes) <= _MAX_CLASSES_IN_MATRIX
    labels = [*map(model.info.class_label, now.confusion.classes), _OTHER]
    blocks: list[Block] = [Paragraph(lead)]
    blocks.append((_matrix if is_small else _commonest)(now.confusion.counts, labels))
    if len(model.info.classes) > 2:
        names = "outcome_share", "recall", "precision"
        rows = [
            [label, *(cells.cell(now.measure(measure, name)) for measure in names)]
            for name, label in zip(now.confusion.classes, labels, strict=False)
        ]
        blocks.append(Table(["Class", "Share of outcomes", "Recall", "Precision"], rows))
        meanings = (f"{name.capitalize()}. {cells.TERMS[name][1]}" for name in names[1:])
        blocks.append(Paragraph(" ".join(meanings), "quiet"))
    return blocks


def _matrix(counts: Sequence[Sequence[float]], names: Sequence[str]) -> Table:
    """Return the matrix with its totals. Right answers are bold."""
    named = names.index(_OTHER)
    totals = [sum(column) for column in zip(*counts, strict=True)]
    answers = [k for k, total in enumerate(totals) if k < named or total]

    def tally(outcome: int, answer: int) -> Text:
        text = f"{counts[outcome][answer]:,.0f}"
        return Span(text, "bold") if outcome == answer < named else text

    rows: list[list[Text]] = [
        [f"Turned out {names[k]}", *(tally(k, answer) for answer in answers), f"{sum(row):,.0f}"]
        for k, row in enumerate(counts)
        if k < named or any(row)
    ]
    rows.append(["All", *(f"{totals[k]:,.0f}" for k in answers), f"{sum(totals):,.0f}"])
    return Table(["", *(f"Answered {names[k]}" for k in answers), "All"], rows)


def _commonest(counts: Sequence[Sequence[float]], names: Sequence[str]) -> Table:
    """List the commonest mistakes, since the whole matrix would not fit."""
    mistakes = [
        (rows, names[outcome], names[answer], rows / sum(by_answer))
        for outcome, by_answer in enumerate(counts)
        for answer, rows in enumerate(by_answer)
        if outcome != answer and rows
    ]
    mistakes.sort(key=lambda mistake: -mistake[0])
    return Table(
        ["Commonest mistakes: outcome", "Answer", "Rows", "Share of that outcome"],
        [[a, b, f"{n:,.0f}", percent(share)] for n, a, b, share in mistakes[:_MAX_CONFUSIONS]],
    )


def _calibration(model: ModelFigures) -> list[Block]:
    if not (now := _performance(model)):
        return []
    if not (bands := now.calibration):
        return [Paragraph(_NO_PROBABILITIES)] if model.info.classes else []
    if name := cells.main_class(model.info.classes):
        label = model.info.class_label(name)
        predicted, observed = f"Probability of {label}", f"Turned out {label}"
    elif model.info.classes:
        predicted, observed = "Probability of its answer", "Answers that were right"
    else:
        predicted, observed = "Mean prediction", "Mean outcome"
    kind = "outcome_share" if model.info.classes else "mean_outcome"

    def written(value: float, band: CalibrationBand | None = None) -> str:
        measure = Measure(name=kind, subject="", value=value, interval=band and band.interval)
        return cells.in_line(measure)

    rows = [
        [str(k), f"{b.rows:,}", written(b.predicted), written(b.observed, b), _miss(b) or "in line"]
        for k, b in enumerate(bands, 1)
    ]
    lead = (
        f"The same rows, in {count(len(bands), 'band')} from the lowest prediction to the highest. "
        f"In {sum(bool(_miss(band)) for band in bands) or 'none'} of them, what the model expected "
        "lies outside the interval of what happened."
    )
    chart = draw_calibration(bands, predicted, observed, is_share=bool(model.info.classes))
    return [
        Paragraph(lead),
        Chart(chart, "What the model expected, against what happened"),
        Table(["Band", "Rows", predicted, observed, "The model is"], rows),
    ]


def _miss(band: CalibrationBand) -> str:
    low, high = (band.observed if end is None else end for end in band.interval)
    return "too low" if band.predicted < low else "too high" if band.predicted > high else ""
