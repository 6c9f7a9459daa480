"""The marks and colours that each audit of images hands on, so that they keep their names."""

from collections.abc import Collection
from contextlib import suppress
from itertools import count
from typing import TypeVar

import numpy as np

from xdl_monitor.data.sample import Floats
from xdl_monitor.modalities.image import grid
from xdl_monitor.modalities.image.marks.mark import Overlay, Sightings, Tag
from xdl_monitor.modalities.image.marks.marked import MarkedImages
from xdl_monitor.modalities.image.marks.search import new_marks
from xdl_monitor.modalities.image.palette import Colour, Palette, colour_name, new_colours
from xdl_monitor.modalities.image.superpixels import resized
from xdl_monitor.results import About, Artefact, Record, digest
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.results.redaction import content_hash
from xdl_monitor.results.wording import is_mark

_Named = TypeVar("_Named", Colour, Tag | Overlay)

_MAX_MARKS, _MAX_COLOURS = 6, 10
_TYPICAL_SIDE = 32
# What fewer images show would be a poor start for later audits, and could reveal one of them.
_MIN_ROWS_TO_HAND_ON = 40
# Marks that share this much of the images that have either are pieces of one.
_MIN_OVERLAP = 0.8
_MIN_TINT = 0.3


class Vocabulary(Record):
    """What has been learnt of some images.

    Attributes
    ----------
    learnt_from
        The hash of the sample that last added to it.
    typical
        A small copy of the first sample's mean image, which stands in for a region.
    """

    learnt_from: str
    typical: list[list[list[int]]]
    colours: list[Colour]
    marks: list[Tag | Overlay]


def learn_vocabulary(
    images: MarkedImages, margins: Floats, history: AuditHistory
) -> tuple[Vocabulary, list[Artefact]]:
    """Add what is new in these images to what earlier audits knew, and find the marks in them."""
    key, known = digest(["images", images.pixels.shape[1:]])[:16], None
    with suppress(KeyError, ValueError):  # one in another version's format is learnt again
        known = Vocabulary.model_validate_json(history.artefacts[key])
    images.find(known.marks if known else ())
    sample_hash = digest([row.hex() for row in images.digests])
    # A repeat of an audit must not add to what its first run learnt.
    is_repeat = known is not None and known.learnt_from == sample_hash
    vocabulary = (
        known if known and is_repeat else _extended(known, images, margins, history.watched)
    )
    if vocabulary is not known:
        vocabulary = vocabulary.model_copy(update={"learnt_from": sample_hash})
    content = vocabulary.canonical_json()
    artefact = Artefact(
        role="set of marks and colours",
        subject="the images",
        origin="fitted" if is_repeat or known is None else "reused",
        sha256=content_hash(content),
        key=key,
        content=content,
    )
    return vocabulary, [artefact] * (len(images.pixels) >= _MIN_ROWS_TO_HAND_ON)


def sort_of(name: str) -> About | None:
    """Return whether a feature's name is that of a colour or a mark."""
    if name.startswith("colour "):
        return "appearance"
    return "mark" if is_mark(name) else None


def _extended(
    known: Vocabulary | None, images: MarkedImages, margins: Floats, watched: Collection[str]
) -> Vocabulary:
    """Return `known` itself if nothing has changed. What is absent makes way for what is new."""
    marks, colours = (list(known.marks), list(known.colours)) if known else ([], [])
    in_use = {*watched, *(name for name, rows in images.sightings.items() if rows)}
    # A tag that has gone gives its region's name back.
    marks = [mark for mark in marks if mark.name in in_use or mark.name not in grid.NAMES]
    for mark in new_marks(images.clean, margins):
        found = mark.find(images.clean)
        if whole := _mark_it_belongs_to(found, images):
            if len(marks) < _MAX_MARKS:
                marks.append(mark.model_copy(update={"name": whole}))
                images.take_out(whole, found)
            continue
        named = mark.model_copy(update={"name": _mark_name(mark, images)})
        if added := _add(marks, named, in_use, _MAX_MARKS):
            images.take_out(added.name, found)
            in_use.add(added.name)
    if colours:
        present = np.unique(Palette(colours).nearest(images.clean[:, ::4, ::4]))
        in_use |= {colours[position].name for position in present}
    for colour in new_colours(images.clean, colours):
        if new := _add(colours, colour, in_use, _MAX_COLOURS):
            in_use.add(new.name)
    if known is None:
        return Vocabulary(learnt_from="", typical=_typical(images), colours=colours, marks=marks)
    before, after = [*known.marks, *known.colours], [*marks, *colours]
    is_same = list(map(id, before)) == list(map(id, after))
    return known if is_same else known.model_copy(update={"marks": marks, "colours": colours})


def _add(items: list[_Named], item: _Named, in_use: Collection[str], limit: int) -> _Named | None:
    """Append an item under a free name, as in "colour grey 2", if there is room or can be made."""
    taken = {one.name for one in items}
    if len(items) >= limit:
        if not (unused := [index for index, one in enumerate(items) if one.name not in in_use]):
            return None
        del items[unused[0]]
    names = (item.name + f" {number}" * (number > 1) for number in count(1))
    items.append(item.model_copy(update={"name": next(n for n in names if n not in taken)}))
    return items[-1]


def _mark_it_belongs_to(found: Sightings, images: MarkedImages) -> str | None:
    """Name the mark that is in the same images, or whose removal leaves this trace in some."""
    for name, rows in images.sightings.items():
        shared = found.keys() & rows
        is_trace = sum((found[row] & rows[row]).any() for row in shared) > _MIN_OVERLAP * len(found)
        if is_trace or len(shared) > _MIN_OVERLAP * len(found.keys() | rows):
            return name
    return None


def _mark_name(mark: Tag | Overlay, images: MarkedImages) -> str:
    """Name a tag after the region that holds it, and any other mark after its colour."""
    if isinstance(mark, Tag):
        shape = images.clean.shape[1:3]
        region, *others = {
            grid.NAMES[cell] for cell in grid.cells(*shape)[mark.area(shape)].tolist()
        }
        if not others and region not in images.sightings:
            return str(region)
    tint = np.resize(mark.tint, 3)
    if np.ptp(tint) <= _MIN_TINT * np.abs(tint).max():
        return "bright mark" if tint.sum() > 0 else "dark mark"
    return f"{colour_name((tint - tint.min()) / np.ptp(tint))} mark"


def _typical(images: MarkedImages) -> list[list[list[int]]]:
    mean = images.clean.mean(axis=0, dtype=np.float32).round().astype(np.uint8)
    height, width = (min(side, _TYPICAL_SIDE) for side in mean.shape[:2])
    return list(resized(mean, height, width).tolist())
