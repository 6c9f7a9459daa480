"""The result of `xdl explain`, which is not stored."""

from xdl_monitor.results.attribution import Attribution
from xdl_monitor.results.explanations import Anchor, Explanation
from xdl_monitor.results.record import Record
from xdl_monitor.results.views import Viewable
from xdl_monitor.results.wording import cell, printable


class Change(Record):
    """One feature's value `before` and `after` a counterfactual change, as text."""

    feature: str
    before: str
    after: str


class Counterfactual(Record):
    """A set of `changes` to a row that together make the model give another `prediction`.

    `label` names that, as in an `Attribution`.
    """

    prediction: str | float
    label: str = ""
    changes: tuple[Change, ...]


class RowExplanation(Explanation, Attribution, Viewable):
    """One prediction explained by contributions, by weights, by a rule and by a counterfactual.

    It has the fields of an `Attribution` and of an `Explanation`, and these.

    Attributes
    ----------
    anchor
        The result of searching for a rule that holds the prediction in place.
    counterfactual
        Changes that give another prediction, or None if none were found.
    warnings
        What to know before trusting the explanation.
    """

    anchor: Anchor
    counterfactual: Counterfactual | None
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        answer = (isinstance(self.prediction, str) and self.label) or cell(self.prediction)
        title = f"RowExplanation of row {self.row}: the model predicts {answer}"
        return "\n  ".join(map(printable, (title, *self.reasons)))

    __str__ = __repr__
