"""A sample of images, with the marks that have been found in them."""

from collections.abc import Iterable
from functools import cached_property
from hashlib import sha256

from xdl_monitor.data.sample import Mask, Pixels
from xdl_monitor.modalities.image.marks.edges import shrink_factor, working_copies
from xdl_monitor.modalities.image.marks.mark import Mark, Sightings, erase


class MarkedImages:
    """`clean` has the working copies without marks, and `sightings` each mark's, by name."""

    def __init__(self, pixels: Pixels, marks: Iterable[Mark] = ()) -> None:
        self.pixels, self.clean = pixels, working_copies(pixels)
        self.sightings: dict[str, Sightings] = {}
        self.find(marks)

    def find(self, marks: Iterable[Mark]) -> None:
        """Look for each mark in what the earlier ones have left."""
        for mark in marks:
            self.take_out(mark.name, mark.find(self.clean))

    def take_out(self, name: str, sightings: Sightings) -> None:
        """Erase a mark, and note where it was. Pieces of one mark have the same name."""
        erase(self.clean, sightings)
        known = self.sightings.setdefault(name, {})
        known |= {row: hole | known.get(row, False) for row, hole in sightings.items()}

    def holes(self, row: int) -> dict[str, Mask]:
        """Return the pixels of an image that each of its marks covers."""
        found = self.sightings.items()
        return {name: self.full_size(rows[row]) for name, rows in found if row in rows}

    def full_size(self, mask: Mask) -> Mask:
        """Scale a mask of a working copy to the image's size."""
        height, width = self.pixels.shape[1:3]
        factor = shrink_factor(height, width)
        return mask.repeat(factor, axis=1).repeat(factor, axis=0)[:height, :width]

    @cached_property
    def digests(self) -> list[bytes]:
        """The hash of each image."""
        shape = repr(self.pixels.shape[1:]).encode()
        return [sha256(image.tobytes()).digest() + shape for image in self.pixels]
