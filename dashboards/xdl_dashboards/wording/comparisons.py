"""Words and numbers for the comparison of two models, shared by the terminal and notebooks."""

from collections.abc import Sequence
from functools import partial

from xdl_monitor.results import ChangedRows, ComparedAccuracy, Comparison, MetricGap, Move
from xdl_monitor.results.wording import count, in_scale, likely, percent, series, with_interval

SIDES = "Current", "Challenger"
METRIC_COLUMNS = "", *SIDES, "Difference", ""

_MAX_MOVES = 4
_MEANINGS = {
    "auc": "AUC is how well a model ranks the rows, from 0.5 by chance to 1.",
    "brier_score": "The Brier score is the squared error of its probabilities.",
    "calibration_error": "Calibration error is how far predictions run above or below outcomes.",
    "r_squared": "R² is the share of the outcomes' variation that a model explains.",
}


def metric_groups(accuracy: ComparedAccuracy) -> list[tuple[str, Sequence[MetricGap]]]:
    """Return the metrics under their lead, and then any that leave out unavailable features."""
    lead = f"On {count(accuracy.rows, 'row')} with outcomes, from {accuracy.window}:"
    groups: list[tuple[str, Sequence[MetricGap]]] = [(lead, accuracy.metrics)]
    if accuracy.fair_metrics:
        judged = [gap for gap in accuracy.fair_metrics if gap.verdict]
        groups.append((f"Without {series(accuracy.unavailable)}:", judged))
    return groups


def metric_row(gap: MetricGap) -> list[str]:
    return [
        gap.label[0].upper() + gap.label[1:],
        gap.spelled(gap.current),
        gap.spelled(gap.other),
        with_interval(gap.difference, gap.interval, partial(gap.spelled, sign="+")),
        "worse" if gap.is_worse else "better" * gap.is_better,
    ]


def in_plain_terms(accuracy: ComparedAccuracy) -> str:
    """Compare both models by the one figure that needs no explaining, if it was measured."""
    for gap in accuracy.metrics:
        if gap.name == "error_rate":
            ours, theirs = (f"{1 - rate:.1%}" for rate in (gap.current, gap.other))
            return f"The challenger gets {theirs} of decisions right, and the current model {ours}."
        if gap.name == "mean_absolute_error":
            ours, theirs = map(gap.spelled, (gap.current, gap.other))
            return f"The challenger is off by {theirs} on average, and the current model by {ours}."
    return ""


def meanings(accuracy: ComparedAccuracy) -> str:
    """Say what the metrics are, where their names do not."""
    return " ".join(_MEANINGS[gap.name] for gap in accuracy.metrics if gap.name in _MEANINGS)


def change(comparison: Comparison) -> str:
    """Say how many decisions the challenger changes."""
    decisions = comparison.decisions
    overall = decisions.overall
    noun = "decisions" if comparison.current.model.classes else "predictions"
    if not overall.share:
        return f"None of the {decisions.rows:,} {noun} compared changes."
    about = "about " if decisions.rows < decisions.in_window else ""
    return (
        f"{percent(overall.share).capitalize()} of {noun} change{likely(overall.interval)}: {about}"
        f"{decisions.count:,} of the window's {decisions.in_window:,}."
    )


def moves(comparison: Comparison) -> list[str]:
    """Return the commonest directions of change."""
    named = comparison.current.model.class_label

    def direction(move: Move) -> str:
        if move.before is None:
            return f"are {move.after}"
        return f"go from {named(move.before)} to {named(move.after)}"

    shown = comparison.decisions.moves[:_MAX_MOVES]
    return [f"{percent(move.share)}{likely(move.interval)} {direction(move)}" for move in shown]


def cut_offs(comparison: Comparison) -> str:
    """State both cut-offs, unless both are a half."""
    ours, theirs = comparison.current.threshold, comparison.other.threshold
    if not (ours and theirs) or {ours, theirs} == {0.5}:
        return ""
    models = comparison.current.model, comparison.other.model
    names = (model.class_label(model.classes[1]) for model in models)
    cuts = [f"{cut:.4g} for {name}" for cut, name in zip((ours, theirs), names, strict=True)]
    return f"The current model's cut-off is {cuts[0]}, and the challenger's {cuts[1]}."


def for_whom(comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    """Return the headings and rows of a table of the changes in each segment and group."""
    decisions, classes = comparison.decisions, comparison.current.model.classes
    level = f"Given {comparison.current.model.class_label(classes[1])}" if classes else "Mean"
    shifts = [level, "Difference"] if decisions.overall.shift_interval else []
    rows = []
    for part in (*decisions.segments, *decisions.groups):
        is_named = not part.attribute or part.name.startswith(f"{part.attribute} ")
        name = part.name if is_named else f"{part.attribute}: {part.name}"
        changed = with_interval(part.share, part.interval)
        shift = _shift(part, has_classes=bool(classes))
        rows.append([name, changed, *shift[: len(shifts)]])
    return ["For whom", "Changed", *shifts], rows


def _shift(part: ChangedRows, *, has_classes: bool) -> list[str]:
    """Format each model's level, and their difference. That of two shares is in points."""
    if part.current is None or part.other is None:
        return ["", ""]
    if has_classes:
        levels = map(percent, (part.current, part.other))
        spelled = "{:+z.1%}".format
    else:
        scale = max(abs(part.current), abs(part.other))
        levels = map(partial(in_scale, scale=scale), (part.current, part.other))
        spelled = partial(in_scale, scale=scale, sign="+")
    difference = with_interval(part.other - part.current, part.shift_interval, spelled)
    return [" to ".join(levels), difference.replace("%", "")]
