"""Records of how much each feature of one row adds to its score."""

from xdl_monitor.results import wording
from xdl_monitor.results.record import Record

_MAX_VALUE_LENGTH = 60


class Contribution(Record):
    """One feature's Shapley value for one row, in the units of the score.

    `value` is the row's cell, or None if it is missing. For a text or an image, it names the word,
    sentence or patch. `error` is the standard error from sampling, and 0 if the result is exact.
    """

    feature: str
    value: float | str | None
    contribution: float
    error: float = 0.0

    @property
    def shown_value(self) -> str:
        """The value for use in a sentence. A long text is cut short."""
        text = "missing" if self.value is None else wording.cell(self.value)
        return text[:_MAX_VALUE_LENGTH] + "…" * (len(text) > _MAX_VALUE_LENGTH)


class Attribution(Record):
    """One row's score, split into a base and a contribution from each feature.

    Attributes
    ----------
    row, prediction
        The row's id, and the model's prediction for it.
    label
        The predicted class as a sentence names it, such as "default = 1", or else the name of what
        a regression predicts, if that is known.
    score
        The predicted class's probability, or a regression's value.
    cut_off
        The probability from which a model of two classes gives this prediction, if not a half.
    base, compared_with
        The baseline's score, and what the baseline is, in words. The base is None, and there are
        no contributions, if the budget allowed too few queries.
    contributions
        Every feature's, the largest in size first. With `base`, they sum to `score`.
    reasons
        The principal reasons in words: the few largest contributions towards the prediction.
    has_columns
        Whether the features are a table's columns, rather than words, sentences or patches.
    has_only_labels
        Whether the model gives no scores, so that `score` is always 1.
    """

    row: str
    prediction: str | float
    label: str = ""
    score: float
    cut_off: float | None = None
    base: float | None = None
    compared_with: str = ""
    contributions: tuple[Contribution, ...] = ()
    reasons: tuple[str, ...] = ()
    has_columns: bool = True
    has_only_labels: bool = False
