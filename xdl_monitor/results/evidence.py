"""Blocks for people to look at. One that `holds_traffic` is stored apart, so it can be erased."""

from typing import Annotated, Literal

from pydantic import Field

from xdl_monitor.results.record import Record


class TableEvidence(Record):
    kind: Literal["table"] = "table"
    title: str
    note: str = ""
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    holds_traffic: bool = False


class Line(Record):
    """A value for each x and, if it has a band, that band's ends."""

    name: str
    y: tuple[float, ...]
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()


class SeriesEvidence(Record):
    kind: Literal["series"] = "series"
    title: str
    note: str = ""
    x_label: str
    y_label: str
    x: tuple[float, ...]
    lines: tuple[Line, ...]
    holds_traffic: bool = False


class Stretch(Record):
    """Some of a text. It is marked if it has a weight: for the answer if positive, or against."""

    text: str
    weight: float | None = None


class Passage(Record):
    caption: str = ""
    stretches: tuple[Stretch, ...]


class TextEvidence(Record):
    """In a heat map, weights run from 0 to 1 and have no side."""

    kind: Literal["text"] = "text"
    title: str
    note: str = ""
    passages: tuple[Passage, ...]
    is_heat_map: bool = False
    holds_traffic: bool = True


class Picture(Record):
    """`jpeg` is the file, in base 64."""

    caption: str
    jpeg: str = Field(pattern=r"^[A-Za-z0-9+/=]+$")


class PictureEvidence(Record):
    kind: Literal["pictures"] = "pictures"
    title: str
    note: str = ""
    pictures: tuple[Picture, ...]
    holds_traffic: bool = True


class WithheldEvidence(Record):
    """Stands for a block that holds traffic and is kept elsewhere, under its hash."""

    kind: Literal["withheld"] = "withheld"
    title: str
    sha256: str


Evidence = Annotated[
    TableEvidence | SeriesEvidence | TextEvidence | PictureEvidence | WithheldEvidence,
    Field(discriminator="kind"),
]
