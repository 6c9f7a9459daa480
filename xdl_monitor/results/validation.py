"""The figures that a model validator asks for. They describe one window, and judge nothing."""

from datetime import timedelta
from typing import Literal

from xdl_monitor.results.checks import Measure
from xdl_monitor.results.record import Interval, Record
from xdl_monitor.results.rows import Window


class CutOff(Record):
    """The probability of the second of two classes at which the model answers that class.

    `origin` is "stated" if the settings or the model give it, "log" if the logged decisions do,
    and otherwise "assumed".
    """

    value: float
    origin: Literal["stated", "log", "assumed"]


class CalibrationBand(Record):
    """Some `rows` with similar predictions, and how they turned out.

    `predicted` is the mean prediction, and `observed` the mean outcome, with its `interval`. A
    prediction is a value, the probability of the second of two classes, or that of the likeliest.
    """

    rows: int
    predicted: float
    observed: float
    interval: Interval


class Confusion(Record):
    """How many rows had each outcome and got each answer, as `counts[outcome][answer]`.

    Both follow `classes`. A further row and column, if there are any, hold all other classes.
    Counts are weighted.
    """

    classes: tuple[str, ...]
    counts: tuple[tuple[float, ...], ...]


class Performance(Record):
    """How well the model did on rows whose outcomes are known.

    Attributes
    ----------
    rows
        How many rows the figures rest on.
    is_weighted
        Whether those were sampled by outcome, so that each stands for several.
    measures
        Figures whose subject is "model", and whose `qualifier` is a class if they are about one.
    calibration, confusion
        Given for a whole window, if the model has probabilities or values, and classes.
    """

    rows: int
    is_weighted: bool = False
    measures: tuple[Measure, ...] = ()
    calibration: tuple[CalibrationBand, ...] = ()
    confusion: Confusion | None = None

    def measure(self, name: str, of_class: str | None = None) -> Measure | None:
        """Return one of the `measures`, if it was made."""
        return next((m for m in self.measures if (m.name, m.qualifier) == (name, of_class)), None)


class GroupResults(Record):
    """The results of one `group` of a protected `attribute`.

    `answers` are its share of each decision or its mean prediction, on its `rows` in the audit's
    sample. `performance` is on its rows with outcomes, if those are enough.
    """

    attribute: str
    group: str
    rows: int
    answers: tuple[Measure, ...]
    performance: Performance | None = None


class Validation(Record):
    """An audit's figures for model validation.

    Attributes
    ----------
    confidence
        The level of every interval here. They allow for sampling weights and `traffic.group`.
    cut_off
        The cut-off, if the model gives the probabilities of two classes.
    label_delay, outcome_window
        `labels.delay`, and the window whose outcomes were read, which ends that much earlier.
    coverage
        The share of that window's rows that have an outcome: of all, and of each decision's.
    performance, why_no_performance
        The results on those rows, or the reason that none can be stated.
    reference, reference_rows
        The same results on the reference, and how many of its rows were sampled.
    reference_window
        The times of the first and the last of those rows, if they have any.
    stability
        The population stability index, against the reference, of the model's scores
        ("score_psi"), of its decisions ("decision_psi") and of its main columns ("psi").
    groups
        The results of each protected group that has enough rows.
    """

    confidence: float
    cut_off: CutOff | None = None
    label_delay: timedelta | None = None
    outcome_window: Window | None = None
    coverage: tuple[Measure, ...] = ()
    performance: Performance | None = None
    why_no_performance: str = ""
    reference: Performance | None = None
    reference_rows: int = 0
    reference_window: Window | None = None
    stability: tuple[Measure, ...] = ()
    groups: tuple[GroupResults, ...] = ()

    def columns_by_shift(self) -> list[Measure]:
        """Return the columns' PSI, the highest first."""
        return sorted((m for m in self.stability if m.name == "psi"), key=lambda m: -(m.value or 0))
