"""Names the validation figures, and writes each with its interval."""

from collections.abc import Sequence

from xdl_dashboards.report.blocks import BREAK, Block, Paragraph, Span, Text
from xdl_dashboards.report.content import ModelFigures
from xdl_monitor.results import Measure, Window
from xdl_monitor.results.wording import in_scale

# Each measure's name, and what it means. `{}` stands for a class.
TERMS = {
    "auc": ("AUC", "How well the scores rank the outcomes: 1 is perfectly, and 0.5 is luck."),
    "gini": ("Gini", "2 × AUC − 1."),
    "ks": ("KS", "The widest gap between the two outcomes' distributions of scores."),
    "brier_score": ("Brier score", "The mean squared error of the probabilities: 0 is perfect."),
    "accuracy": ("Accuracy", "The share of answers that were right."),
    "constant_accuracy": ("Accuracy to beat", "That of always answering the commonest outcome."),
    "outcome_share": ("Outcome {}", "The share of rows that turned out so."),
    "recall": ("Recall of {}", "Of the rows that turned out so, the share answered so."),
    "precision": ("Precision of {}", "Of the rows answered so, the share that turned out so."),
    "decision_share": ("Answered {}", "The share of rows that the model answered so."),
    "r_squared": ("R²", "The share of the outcomes' variance that the model explains."),
    "mean_absolute_error": ("Mean absolute error", "In the outcome's units."),
    "root_mean_squared_error": ("Root mean squared error", "Large errors count for more."),
    "constant_error": ("Error to beat", "That of always answering the median outcome."),
    "mean_error": ("Bias", "The mean of prediction minus outcome."),
    "mean_outcome": ("Mean outcome", "For scale."),
    "mean_prediction": ("Mean prediction", "In the outcome's units."),
    "score_psi": ("PSI of the score", ""),
    "decision_psi": ("PSI of the answers", ""),
}
SHARES = {
    *("accuracy", "constant_accuracy", "recall", "precision", "coverage"),
    *("outcome_share", "decision_share"),
}
TOO_OLD = "An earlier version of xdl-monitor made the latest audit. A new audit records them."

_INDEXES = {"auc", "gini", "ks", "brier_score", "r_squared", "psi", "score_psi", "decision_psi"}
_SMALL_SHARE = 0.01

Key = tuple[str, str | None]
"""A measure's name, and the class that it is about, if any."""


def label(key: Key, model: ModelFigures) -> str:
    name, of_class = key
    return TERMS[name][0].format(of_class and model.info.class_label(of_class))


def by_key(measures: Sequence[Measure]) -> dict[Key, Measure]:
    return {(measure.name, measure.qualifier): measure for measure in measures}


def main_class(classes: Sequence[str]) -> str | None:
    """Return the second of two classes, whose probability is the model's score."""
    return classes[1] if len(classes) == 2 else None


def value_and_interval(measure: Measure) -> tuple[str, str]:
    """Write a figure and its interval, all with the same decimals."""
    numbers = [number or 0 for number in (measure.value, *(measure.interval or ()))]
    largest = max(map(abs, numbers))
    if measure.name in SHARES:
        texts = [f"{number:.{2 if largest < _SMALL_SHARE else 1}%}" for number in numbers]
    elif measure.name in _INDEXES and largest < 100:
        texts = [f"{number:z.3f}" for number in numbers]
    else:
        texts = [in_scale(number, largest) for number in numbers]
    value, *ends = (text.replace("-", "−") for text in texts)
    return value, " to ".join(ends)


def in_line(measure: Measure) -> str:
    value, interval = value_and_interval(measure)
    return f"{value} ({interval})" if interval else value


def cell(measure: Measure | None) -> Text:
    """Write a figure over its interval, or a dash if too few rows gave none."""
    if measure is None:
        return "–"
    value, interval = value_and_interval(measure)
    return [value, BREAK, Span(interval, "quiet")]


def dates(window: Window) -> str:
    """Name a window briefly: by its days, or by its hours if it is shorter than two."""
    if window.since is None or window.until is None or (window.until - window.since).days < 2:
        return str(window)
    return f"{window.since:%Y-%m-%d} to {window.until:%Y-%m-%d}"


def headed(models: Sequence[ModelFigures], blocks: Sequence[Sequence[Block]]) -> list[Block]:
    """Join the blocks of each model in service, under its name if there are several."""
    joined: list[Block] = []
    for model, own in zip(models, blocks, strict=True):
        if own and len(models) > 1:
            joined.append(Paragraph(f"Of {model.model}", "heading"))
        joined += own
    return joined
