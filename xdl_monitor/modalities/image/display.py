"""Draws images, their patches and a soft tree's filters for reports."""

from collections.abc import Mapping, Sequence

import numpy as np

from xdl_monitor.data.sample import Floats, Inputs
from xdl_monitor.modalities.image import pictures
from xdl_monitor.modalities.image.pictures import LARGE, SMALL
from xdl_monitor.modalities.image.segmented import SegmentedImages
from xdl_monitor.modalities.image.similarity import patch_descriptors
from xdl_monitor.modalities.image.vectors import vector_grid
from xdl_monitor.perturbation.display import Branch, Display
from xdl_monitor.results import Anchor, Evidence, Picture, PictureEvidence
from xdl_monitor.results.wording import subject_label

_THUMBNAILS = 4


class ImageDisplay(Display):
    """Shows thumbnails, with patches tinted or spotlit."""

    def __init__(self, images: SegmentedImages) -> None:
        self._images = images

    def row(self, row: int, weights: Mapping[int, float], anchor: Anchor | None) -> PictureEvidence:
        image, labels = self._images.pixels[row], self._images.labels(row)
        by_patch = np.array([weights.get(part, 0) for part in range(self._images.patch_count(row))])
        shown = [
            pictures.thumbnail("As the model gets it", image, LARGE),
            pictures.heatmap("Blue for, orange against", image, labels, by_patch),
        ]
        if anchor and anchor.outcome == "rule":
            held = np.isin(labels, np.array([condition.value for condition in anchor.conditions]))
            shown.append(pictures.spotlight("Enough by itself", image, held, LARGE))
        return PictureEvidence(title="", pictures=tuple(shown))

    def rows(
        self, title: str, captions: Mapping[int, str], important: Sequence[int]
    ) -> PictureEvidence:
        return pictures.gallery(title, self._images.pixels[list(captions)], list(captions.values()))

    def feature(
        self, feature: int, rows: Sequence[int], ids: Sequence[str]
    ) -> PictureEvidence | None:
        images = self._images
        area, is_present = images.features[feature].area, images.features[feature].is_present
        shown = tuple(
            pictures.spotlight(f"Row {ids[row]}", images.pixels[row], area(row), SMALL)
            for row in [row for row in rows if is_present[row]][:_THUMBNAILS]
        )
        title = subject_label(images.names[feature], images.about(feature), starts=True)
        return PictureEvidence(title=title, pictures=shown) if shown else None

    def similar_part(
        self, title: str, row: int, part: int, others: Sequence[int], ids: Sequence[str]
    ) -> PictureEvidence | None:
        """Draw a patch beside its nearest match among patches of the same palette colour."""
        _, colour = self._images.patch_features(row)[part]
        target = self._descriptors(row)[part]
        matches = [
            (float(np.linalg.norm(descriptor - target)), other_row, patch)
            for other_row in others
            for patch, descriptor in enumerate(self._descriptors(other_row))
            if self._images.patch_features(other_row)[patch][1] == colour
        ]
        if not matches:
            return None
        _, match_row, patch = min(matches)
        shown = (
            self._patch(f"This part of row {ids[row]}", row, part),
            self._patch(f"looks like that part of row {ids[match_row]}", match_row, patch),
        )
        return PictureEvidence(title=title, pictures=shown)

    def tree(self, branches: Sequence[Branch]) -> list[Evidence]:
        return pictures.tree_filters(branches, vector_grid(self._images.pixels))

    def change(self, before: Inputs, after: Inputs) -> tuple[Picture, ...]:
        real, exemplar = (next(iter(row.values())).cells()[0] for row in (before, after))
        return (
            pictures.thumbnail("Real", real, LARGE),
            pictures.thumbnail("Exemplar", exemplar, LARGE),
            pictures.difference("Added (grey: none)", real, exemplar),
        )

    def _descriptors(self, row: int) -> Floats:
        return patch_descriptors(self._images.pixels[row], self._images.labels(row))

    def _patch(self, caption: str, row: int, patch: int) -> Picture:
        area = self._images.labels(row) == patch
        return pictures.spotlight(caption, self._images.pixels[row], area, LARGE)
