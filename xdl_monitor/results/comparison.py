"""The result of `xdl compare`, which is not stored."""

from typing import Literal

from xdl_monitor.results.checks import Finding, Measure, Severity, Verdict
from xdl_monitor.results.evidence import SeriesEvidence
from xdl_monitor.results.inputs import ModelInfo
from xdl_monitor.results.record import Record
from xdl_monitor.results.rows import Window
from xdl_monitor.results.views import Viewable
from xdl_monitor.results.wording import in_scale, printable

_LABELS = {"auc": "AUC", "brier_score": "Brier score", "r_squared": "R²"}


class ComparedModel(Record):
    """One of the two models in a `Comparison`.

    Attributes
    ----------
    path, model
        Where the model was read from, and what it is.
    threshold
        The cut-off at which it decided between two classes.
    resting_share
        The share of its decisions that change without the untrustworthy features.
    error
        Its share of wrong decisions, or a regression's mean absolute error, if outcomes are known.
    findings
        What the checks flagged in it.
    confounding
        The directional confounding measure of each protected attribute that could be tested.
    confidence
        A chart of its confidence as exemplars cross its decision boundary.
    """

    path: str
    model: ModelInfo
    threshold: float | None
    resting_share: float
    error: float | None
    findings: tuple[Finding, ...]
    confounding: tuple[Measure, ...] = ()
    confidence: SeriesEvidence | None = None


class RelianceGap(Record):
    """A feature's flip rate in each of two models. It is 0 in a model without that feature."""

    feature: str
    current: float
    other: float


class MetricGap(Record):
    """One metric of both models on the same labelled rows.

    Attributes
    ----------
    name, higher_is_better
        What was measured, such as "auc" or "brier_score", and which way is good.
    current, other
        Each model's value.
    difference, interval
        The other model's value minus the current one's, and its confidence interval.
    margin, verdict
        For a metric that decides the gate, how much worse the other model may be. It has "passed"
        if the whole interval is within that, is "flagged" if none is, and else "inconclusive".
    """

    name: str
    higher_is_better: bool
    current: float
    other: float
    difference: float
    interval: tuple[float, float]
    margin: float | None = None
    verdict: Verdict | None = None

    @property
    def label(self) -> str:
        """The metric's name in a sentence."""
        return _LABELS.get(self.name, self.name.replace("_", " "))

    @property
    def worst_case(self) -> float:
        """The most by which the other model may be worse. If negative, it is surely better."""
        return -self.interval[0] if self.higher_is_better else self.interval[1]

    @property
    def is_better(self) -> bool:
        """Whether the whole interval favours the other model."""
        return self.worst_case < 0

    @property
    def is_worse(self) -> bool:
        """Whether the whole interval favours the current model."""
        return self.interval[1] < 0 if self.higher_is_better else self.interval[0] > 0

    def spelled(self, value: float, sign: str = "") -> str:
        """Format a value of this metric. With the `sign` "+", a rise has a plus."""
        return in_scale(value, max(abs(self.current), abs(self.other)), sign)


class ComparedAccuracy(Record):
    """Both models held against the same outcomes.

    Attributes
    ----------
    window, rows
        The period that the outcomes are from, and how many rows had one.
    metrics
        The metrics that both models have. There are none without outcomes.
    unavailable, fair_metrics
        The leaked or forbidden features that only the current model relies on, and the metrics
        with those averaged out of it. If there are any, these decide the gate.
    selection
        How having an outcome depends on the current model's answer, if it does.
    doubts
        Why the metrics cannot clear the other model, whatever they show.
    """

    window: Window | None = None
    rows: int = 0
    metrics: tuple[MetricGap, ...] = ()
    unavailable: tuple[str, ...] = ()
    fair_metrics: tuple[MetricGap, ...] = ()
    selection: str | None = None
    doubts: tuple[str, ...] = ()


class Move(Record):
    """One direction of change, with its `share` of all rows and that share's `interval`.

    `before` and `after` are classes. For a regression they are None, and "higher" or "lower".
    """

    before: str | None
    after: str
    share: float
    interval: tuple[float, float]


class ChangedRows(Record):
    """How the decisions change for a segment, a protected group or all rows.

    Attributes
    ----------
    name, attribute, coverage
        Which rows, the protected attribute if they are one of its groups, and their share of all.
    share, interval
        The share of them that gets another decision, and its confidence interval.
    current, other, shift_interval
        The share that each model gives the second of two classes, or a regression's mean value, and
        the interval of the other's minus the current one's. None with more classes.
    """

    name: str
    attribute: str | None = None
    coverage: float
    share: float
    interval: tuple[float, float]
    current: float | None = None
    other: float | None = None
    shift_interval: tuple[float, float] | None = None


class ChangedDecisions(Record):
    """The decisions that the other model would change.

    Attributes
    ----------
    rows, in_window, count
        How many rows were compared, how many the window has, and about how many of those change.
    overall, moves
        The change over all rows, and its commonest directions.
    segments, groups
        Where changes gather, measured on rows that did not find them, and the protected groups.
    unscored_share
        How much more of the window the other model cannot score.
    """

    rows: int
    in_window: int
    count: int
    overall: ChangedRows
    moves: tuple[Move, ...]
    segments: tuple[ChangedRows, ...]
    groups: tuple[ChangedRows, ...]
    unscored_share: float


class ComparedFinding(Record):
    """What the other model does to a `finding` that is a warning or worse, and the `reason`.

    The `status` is "mended", "kept", "worsened", "new", "unjudged", or "absent" for a stored
    finding that both models pass in this window.
    """

    finding: Finding
    status: Literal["mended", "kept", "worsened", "new", "unjudged", "absent"]
    reason: str


class Objection(Record):
    """One `reason` not to release the other model.

    Its `kind` is "less_accurate", "unjudged", or "finding", which has a `severity`.
    """

    kind: Literal["less_accurate", "finding", "unjudged"]
    reason: str
    severity: Severity | None = None


class Gate(Record):
    """Whether the other model has `passed` the release gate, which it has without `objections`."""

    passed: bool
    objections: tuple[Objection, ...]


class Comparison(Viewable):
    """A challenger, the `other` model, held against the `current` one on the same rows.

    Attributes
    ----------
    preferred, summary
        The better model, or None if neither clearly is, and that verdict in words.
    gate
        Whether the other model is fit to release, and why not.
    window, rows
        The period, and how many of its rows were compared.
    accuracy, decisions, findings
        Both models against outcomes, the decisions that change, and each finding's fate.
    untrustworthy
        The features that were flagged.
    current, other
        The figures of each model.
    difference, interval
        The current model's `resting_share` minus the other's, and its confidence interval.
    reliance
        Each feature's flip rate in both models, the largest gap first.
    is_by_removal
        Whether those rates are for removing a word or a part of an image, not shuffling a column.
    warnings
        What to know before trusting the verdict.
    """

    preferred: Literal["current", "other"] | None
    summary: str
    gate: Gate
    window: Window
    rows: int
    accuracy: ComparedAccuracy
    decisions: ChangedDecisions
    findings: tuple[ComparedFinding, ...]
    untrustworthy: tuple[str, ...]
    current: ComparedModel
    other: ComparedModel
    difference: float
    interval: tuple[float, float]
    reliance: tuple[RelianceGap, ...]
    warnings: tuple[str, ...]
    is_by_removal: bool = False

    def __repr__(self) -> str:
        gate = "passed" if self.gate.passed else "failed"
        return printable(f"Comparison: {self.summary} Release gate: {gate}.")

    __str__ = __repr__

    def confidence(self) -> SeriesEvidence | None:
        """Merge both models' confidence charts, with the lines for one class side by side."""
        models = self.current, self.other
        charts = [(model.path, model.confidence) for model in models if model.confidence]
        if not charts:
            return None
        lines = [(line, path) for path, chart in charts for line in chart.lines]
        lines.sort(key=lambda pair: pair[0].name)
        renamed = (line.model_copy(update={"name": f"{line.name}: {path}"}) for line, path in lines)
        _, first_chart = charts[0]
        return first_chart.model_copy(update={"lines": tuple(renamed)})
