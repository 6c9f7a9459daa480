"""Blocks of evidence: the tables, charts, texts and pictures that reports show.

A block that `holds_traffic` quotes raw rows. It is stored apart from the audit's record, so that it
can be redacted or erased.
"""

from typing import Annotated, Literal

from pydantic import Field

from xdl_monitor.results.record import Record


class TableEvidence(Record):
    """A table for a report.

    Attributes
    ----------
    title, note
        Its heading, and an optional remark on how to read it.
    subject
        The feature or protected attribute that it is about. It is then shown only with findings
        about that one, and otherwise with each of its check's findings.
    columns, rows
        The column headings and each row's cells, already formatted as text.
    holds_traffic
        Set this if the table quotes raw rows, so that it can be redacted or erased.

    Examples
    --------
    >>> table = TableEvidence(title="Flips", columns=("Feature", "Rate"), rows=[("age", "12%")])
    """

    kind: Literal["table"] = "table"
    title: str
    note: str = ""
    subject: str | None = None
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    holds_traffic: bool = False


class Line(Record):
    """One line of a `SeriesEvidence` chart.

    Attributes
    ----------
    name
        Its label in the legend.
    y
        A value for each of the chart's `x`.
    low, high
        The edges of a band around the line, or empty for no band.
    """

    name: str
    y: tuple[float, ...]
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()


class SeriesEvidence(Record):
    """A line chart for a report.

    Attributes
    ----------
    title, note
        Its heading, and an optional remark on how to read it.
    x_label, y_label
        The labels of the axes.
    x, lines
        The positions on the horizontal axis, and the lines that share them.
    holds_traffic
        Set this if the chart reveals raw rows, so that it can be redacted or erased.
    """

    kind: Literal["series"] = "series"
    title: str
    note: str = ""
    x_label: str
    y_label: str
    x: tuple[float, ...]
    lines: tuple[Line, ...]
    holds_traffic: bool = False


class OutcomePoint(Record):
    """One group's mean prediction, and what it is set against, with that one's 95% interval."""

    predicted: float
    actual: float
    interval: tuple[float, float]


class OutcomePeriod(Record):
    """One period of an `OutcomeEvidence`, with a point for each value, or None for too few rows."""

    name: str
    points: tuple[OutcomePoint | None, ...]


class OutcomeEvidence(Record):
    """The model's predictions against true outcomes, for groups of rows with one feature's values.

    Attributes
    ----------
    title, note
        Its heading, and a remark on how to read it.
    subject, values
        The feature, and a label for each group.
    outcome, is_share
        What is averaged, in words, and whether that is a class rather than a regression's value.
    against
        What `actual` is: true outcomes or, before there are any, what the other features predict.
    periods
        The baseline, if there is one, and then this audit.
    holds_traffic
        False, since each group has ten independent rows or more.
    """

    kind: Literal["outcomes"] = "outcomes"
    title: str
    note: str = ""
    subject: str
    values: tuple[str, ...]
    outcome: str
    is_share: bool
    against: Literal["outcomes", "other_features"] = "outcomes"
    periods: tuple[OutcomePeriod, ...]
    holds_traffic: bool = False


class Stretch(Record):
    """A run of characters in a `Passage`, which may be highlighted.

    Attributes
    ----------
    text
        The characters.
    weight
        Positive if they speak for the prediction, negative if against, and None for plain text.
    """

    text: str
    weight: float | None = None


class Passage(Record):
    """One text in a `TextEvidence` block.

    Attributes
    ----------
    caption
        An optional label for the text.
    stretches
        The text, split into highlighted and plain runs.
    """

    caption: str = ""
    stretches: tuple[Stretch, ...]


class TextEvidence(Record):
    """Texts with highlighted words, for a report.

    Attributes
    ----------
    title, note
        Its heading, and an optional remark on how to read it.
    passages
        The texts.
    is_heat_map
        Whether the weights are intensities from 0 to 1, rather than for or against the prediction.
    holds_traffic
        Whether the texts come from raw rows, so that they must be redacted or erased with those.
    """

    kind: Literal["text"] = "text"
    title: str
    note: str = ""
    passages: tuple[Passage, ...]
    is_heat_map: bool = False
    holds_traffic: bool = True


class Picture(Record):
    """One image and its caption. `jpeg` is a JPEG file in base 64."""

    caption: str
    jpeg: str = Field(pattern=r"^[A-Za-z0-9+/=]+$")


class PictureEvidence(Record):
    """Images for a report. The other fields are as in `TextEvidence`."""

    kind: Literal["pictures"] = "pictures"
    title: str
    note: str = ""
    pictures: tuple[Picture, ...]
    holds_traffic: bool = True


class ExemplarPair(Record):
    """A real row beside its exemplar.

    Attributes
    ----------
    caption
        Which row it is.
    answers
        What the model and the oracle say. Each has a label, and its text before and after.
    cells, pictures, passages
        What changed, in a table, an image or a text. `cells` are laid out like `answers`.
    note
        An optional remark, such as how many more cells changed.
    """

    caption: str
    answers: tuple[tuple[str, str, str], ...]
    cells: tuple[tuple[str, str, str], ...] = ()
    pictures: tuple[Picture, ...] = ()
    passages: tuple[Passage, ...] = ()
    note: str = ""


class PairEvidence(Record):
    """Rows and their exemplars, for a report.

    Its `note` comes first, and says how to read them. `subject` is the protected attribute.
    """

    kind: Literal["pairs"] = "pairs"
    title: str
    note: str = ""
    subject: str | None = None
    pairs: tuple[ExemplarPair, ...]
    holds_traffic: bool = True


class WithheldEvidence(Record):
    """A placeholder for a block that was redacted or erased.

    It keeps that block's `title` and `subject`, and `sha256` is that block's hash.
    """

    kind: Literal["withheld"] = "withheld"
    title: str
    subject: str | None = None
    sha256: str


Evidence = Annotated[
    TableEvidence
    | SeriesEvidence
    | OutcomeEvidence
    | TextEvidence
    | PictureEvidence
    | PairEvidence
    | WithheldEvidence,
    Field(discriminator="kind"),
]
"""Any block of evidence. In JSON, its `kind` says which."""


def subject_of(block: Evidence) -> str | None:
    """Return the feature or protected attribute that a block is about, if it names one."""
    return getattr(block, "subject", None)
