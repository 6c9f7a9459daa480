"""Records of what a finding costs, and of what would win that back."""

from xdl_monitor.results.record import Interval, Record

REMOVED = "(removed)"
"""The stopgap for words: taking them out of each text."""


class Stopgap(Record):
    """One value to give the model in place of a feature, until it is mended or retrained.

    Attributes
    ----------
    value
        The value, as text. It is a round number, or one that many rows share. For words it
        is "(removed)".
    loss_change, loss_change_interval
        The relative change in loss from serving it, on rows that played no part in choosing it.
    """

    value: str
    loss_change: float
    loss_change_interval: Interval


class GapWithout(Record):
    """What retraining without some features is expected to leave of a gap between groups.

    Attributes
    ----------
    features
        The features that are removed.
    size, interval
        The gap after retraining. It is negative if the groups change places.
    loss_change, loss_change_interval
        The relative change in loss from the same retraining, if there are outcomes.
    """

    features: tuple[str, ...]
    size: float
    interval: Interval
    loss_change: float | None = None
    loss_change_interval: Interval | None = None


class GroupGap(Record):
    """The gap in mean score between two groups of a protected attribute.

    Attributes
    ----------
    higher, lower
        The names of the groups.
    output
        The class whose score is compared, or None for a regression's value.
    size
        The gap today.
    without
        The gap without the finding's feature. The first of an attribute's findings also has the
        gap without the features of them all.
    """

    higher: str
    lower: str
    output: str | None
    size: float
    without: tuple[GapWithout, ...] = ()


class Impact(Record):
    """What a finding costs and what would win that back, as far as either could be measured.

    The loss is the Brier score, or the squared error. A check fills in what it knows. For a
    feature, the audit then estimates the rest.

    Attributes
    ----------
    decisions, decisions_interval
        The share of decisions that the fault, or the feature, changes.
    decisions_in_window, decisions_in_window_interval
        That share as a count of the whole window's rows.
    loss_added
        How much the fault adds to the loss, as a share of what that would be without the fault.
    loss_change, loss_change_interval
        The relative change in loss to be expected from retraining without the subject and its
        related features. Negative is a gain.
    auc_change, auc_change_interval
        The change in AUC to be expected from the same retraining. Positive is a gain.
    stopgap
        The best value to serve meanwhile, if any was tried.
    gap
        For a proxy, the gap between groups that it adds to, and what retraining would leave of it.
    """

    decisions: float | None = None
    decisions_interval: Interval | None = None
    decisions_in_window: int | None = None
    decisions_in_window_interval: tuple[int, int] | None = None
    loss_added: float | None = None
    loss_change: float | None = None
    loss_change_interval: Interval | None = None
    auc_change: float | None = None
    auc_change_interval: Interval | None = None
    stopgap: Stopgap | None = None
    gap: GroupGap | None = None
