"""The building blocks of a document, which the HTML and PDF templates both know how to draw.

A string in a block is always literal text, never markup.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from functools import partial
from typing import Any, Literal

import regex

from xdl_dashboards.charts.canvas import Drawing
from xdl_dashboards.wording.formatting import severity_name
from xdl_monitor.results import Picture
from xdl_monitor.results.wording import printable

_NUMBER = re.compile(r"([-−–+≈\d.,%()\s]|to|under|over|unbounded)*")
_WRAPPED_LENGTH, _CHARACTERS_ON_A_PHONE = 20, 44
_END_OF_RIGHT_TO_LEFT = regex.compile(r"(?<=[\p{bc=R}\p{bc=AL}]\p{M}*)(?= [<≤=≥>≠] )")


@dataclass(frozen=True)
class Span:
    """A run of styled text.

    `target` is the section id of a `link`, or the colour class of a `badge` or of `heat`.
    """

    text: str
    style: Literal[
        "bold", "quiet", "code", "hash", "badge", "link", "for", "against", "heat", "break"
    ]
    target: str = ""


Text = str | Span | Sequence[str | Span]
BREAK = Span("", "break")


def badge(word: str) -> Span:
    return Span(severity_name(word).replace("_", " "), "badge", word)


@dataclass(frozen=True)
class Paragraph:
    text: Text
    style: Literal["plain", "quiet", "caveat", "heading", "passage", "point"] = "plain"


@dataclass(frozen=True)
class Banner:
    """A verdict in a coloured box. `tone` is a severity or a check status."""

    title: str
    text: str
    tone: str


@dataclass(frozen=True)
class Facts:
    """A list of labels and their values."""

    rows: Sequence[tuple[str, Text]]


@dataclass
class Table:
    """A table, with layout hints for each column that are derived from its cells.

    `is_number` marks the columns to align right. `lengths` holds each column's longest line, by
    which the PDF divides the page's width. A table that `is_wide` becomes a list on a phone.
    """

    columns: Sequence[str]
    rows: Sequence[Sequence[Text]]
    is_number: list[bool] = field(init=False)
    lengths: list[int] = field(init=False)
    is_wide: bool = field(init=False)

    def __post_init__(self) -> None:
        self.is_number, self.lengths = [], []
        for index, title in enumerate(self.columns):
            cells = [_plain_text(row[index]) for row in self.rows]
            self.is_number.append(index > 0 and all(map(_NUMBER.fullmatch, cells)))
            lines = [*"\n".join(cells).split("\n"), *title.split()]  # a title may wrap
            self.lengths.append(max(map(len, lines)))
        # A long cell wraps, and a gap between columns takes about one character.
        needed = sum(min(length, _WRAPPED_LENGTH) + 1 for length in self.lengths)
        self.is_wide = len(self.columns) > 2 and needed > _CHARACTERS_ON_A_PHONE


@dataclass(frozen=True)
class Chart:
    drawing: Drawing
    description: str


@dataclass(frozen=True)
class Pictures:
    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Bars:
    """Bars that extend left or right. A row is a label, a length from −1 to 1, and a caption."""

    rows: Sequence[tuple[str, float, str]]


@dataclass(frozen=True)
class Card:
    """Blocks in a box. In HTML, a link can lead to its `id`."""

    title: Text
    blocks: Sequence["Block"]
    tone: str = ""
    id: str = ""


@dataclass(frozen=True)
class Grid:
    """Cards side by side."""

    cards: Sequence[Card]


@dataclass(frozen=True)
class Fold:
    """A collapsed group of blocks in HTML. The PDF has it if it `is_printed` or has an `id`."""

    title: Text
    blocks: Sequence["Block"]
    is_printed: bool = False
    id: str = ""


@dataclass(frozen=True)
class Signatures:
    """A table to fill in by hand, with a row for each role."""

    roles: Sequence[str]
    columns: Sequence[str]


Block = (
    Paragraph | Banner | Facts | Table | Chart | Pictures | Bars | Card | Grid | Fold | Signatures
)


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    blocks: Sequence[Block]
    badge: Span | None = None


@dataclass(frozen=True)
class Document:
    """A whole report, ready to render.

    In the PDF, `opening` has the first page to itself, and `footer` is on every page. `parts` are
    further documents that follow it. A link leads to one by its `part_id`.
    """

    kind_of_report: str
    title: str
    subtitle: str
    opening: Sequence[Block]
    sections: Sequence[Section]
    footer: str
    has_contents: bool = False
    parts: Sequence["Document"] = ()


def part_id(number: int) -> str:
    """Return the id of a document's part, counting from 1."""
    return f"part-{number}"


def to_template_data(
    part: object, transform: Callable[[str], str] = str, *, for_phones: bool = False
) -> Any:
    """Convert a document, or a part of one, into plain dictionaries, lists and strings.

    Each block gains a `kind`, its class's name. Each string has its control characters made
    visible, and is then passed through `transform`. `for_phones` adds each chart's narrow form.
    """
    convert = partial(to_template_data, transform=transform, for_phones=for_phones)
    if isinstance(part, Drawing):
        narrow = part.as_svg(is_narrow=True) if for_phones else ""
        return {"wide": convert(part.as_svg(is_narrow=False)), "narrow": convert(narrow)}
    if isinstance(part, Picture):
        return {"caption": convert(part.caption), "jpeg": part.jpeg}
    if is_dataclass(part):
        data = {f.name: convert(getattr(part, f.name)) for f in fields(part)}
        if data.get("style") == "code":
            # Without the mark, a right-to-left name would reverse the rest of its rule.
            data["text"] = _END_OF_RIGHT_TO_LEFT.sub("\N{LEFT-TO-RIGHT MARK}", data["text"])
        for number, inner in enumerate(data.get("parts", ()), 1):
            _prefix_ids(inner, f"{part_id(number)}-")
            inner["id"] = part_id(number)
        return data | {"kind": type(part).__name__}
    if isinstance(part, str):
        lines = re.split(r"\r?\n", part.replace("\t", " "))
        return transform("\n".join(map(printable, lines)))
    if isinstance(part, Sequence):
        return [convert(item) for item in part]
    return part


def _prefix_ids(data: Any, prefix: str) -> None:
    """Rename a part's sections and the links to them, as other parts have the same ids."""
    if isinstance(data, dict) and data.get("kind") == "Section":
        data["id"] = prefix + data["id"]
    elif isinstance(data, dict) and data.get("style") == "link":
        data["target"] = prefix + data["target"]
    if isinstance(data, dict | list):
        for inner in data.values() if isinstance(data, dict) else data:
            _prefix_ids(inner, prefix)


def _plain_text(text: Text) -> str:
    """Strip the styles, to measure the text. Spaces stand in for a badge's padding."""
    if isinstance(text, Span):
        return text.text + {"badge": "   ", "break": "\n"}.get(text.style, "")
    return text if isinstance(text, str) else "".join(map(_plain_text, text))
