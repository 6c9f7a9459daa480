"""A sample's images: what is measured of them, and the order in which faults are sought."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from zlib import crc32

import numpy as np

from xdl_monitor.checks.inputs.media import image_faults, pixels
from xdl_monitor.checks.inputs.media.colours import Colours
from xdl_monitor.checks.inputs.media.faults import Fault
from xdl_monitor.checks.inputs.media.image_faults import ASPECT, COARSE, FROZEN, SIDE
from xdl_monitor.checks.inputs.media.scenes import Scenes
from xdl_monitor.checks.inputs.media.window import Rows, Window, quantiles
from xdl_monitor.data.sample import Floats, Ints, Sample
from xdl_monitor.modalities.image.pictures import gallery
from xdl_monitor.modalities.image.traits import COMPRESSION, HEIGHT, WIDTH
from xdl_monitor.results import Evidence

_SIGNS = pixels.BLANK, pixels.GREY, FROZEN, COARSE
_MIN_COPIES, _MIN_SHARE_OF_COPIES = 5, 0.01
# The mean step of a JPEG file's table at the quality of 45, by libjpeg's scale.
_COARSE_STEP = 63


class Images(Rows):
    subject = "image"

    def __init__(self, sample: Sample) -> None:
        ((self.column, column),) = sample.features.items()
        self._images, self._files = column.values, sample.of_files  # a value for each row

    def measure(self, name: str) -> Floats:
        return self._files[name].cells() if name in self._files else self._measured[name]

    def numbers(self, clusters: Ints) -> dict[str, float]:
        numbers = self.shares(_SIGNS) | self._colours.numbers() | self._scenes.numbers()
        for name in (WIDTH, HEIGHT, *(name for name in self._measured if name not in _SIGNS)):
            numbers |= quantiles(name, self.measure(name))
        return numbers

    def faults(self, window: Window) -> Iterator[Fault | None]:
        yield from image_faults.find_empty(window)
        yield from image_faults.find_resized(window, self._images.shape[1:3])
        yield image_faults.find_coarse_files(window)
        yield self._scenes.excuse(window, image_faults.find_blocks(window))
        yield image_faults.find_grey(window)
        yield from (self._scenes.excuse(window, fault) for fault in self._changed_looks(window))

    def examples(self, title: str, rows: Ints, ids: Sequence[str]) -> Evidence:
        return gallery(title, self._images[rows], [f"Row {id_}" for id_ in ids])

    def _changed_looks(self, window: Window) -> Iterator[Fault | None]:
        yield from image_faults.find_blur_or_noise(window, -1)
        yield from image_faults.find_dim(window)
        yield self._colours.find(window)
        yield from image_faults.find_shifted_light(window)
        yield from image_faults.find_blur_or_noise(window, 1)

    @cached_property
    def _scenes(self) -> Scenes:
        return Scenes(self._images)

    @cached_property
    def _colours(self) -> Colours:
        return Colours(self._images)

    @cached_property
    def _measured(self) -> dict[str, Floats]:
        width, height = self.measure(WIDTH), self.measure(HEIGHT)
        hashes = [crc32(image.tobytes()) for image in self._images]
        _, codes, copies = np.unique(hashes, return_inverse=True, return_counts=True)
        is_frozen = copies[codes] >= max(_MIN_COPIES, _MIN_SHARE_OF_COPIES * len(codes))
        return {
            **pixels.measure_pixels(self._images),
            SIDE: np.sqrt(width * height),
            ASPECT: width / height,
            FROZEN: is_frozen.astype(float),
            COARSE: (self.measure(COMPRESSION) >= _COARSE_STEP).astype(float),
        }
