"""Reads the image files that a sample names, in the size and channels that the model takes."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
from PIL import Image

from xdl_monitor.config import ModelSettings
from xdl_monitor.data.sample import Column, Pixels, Sample, Unusable
from xdl_monitor.errors import InputError
from xdl_monitor.locations import AnyPath, glob_paths, locate, scheme
from xdl_monitor.modalities.image.preprocessing import (
    MAX_PIXELS,
    MODES,
    orientation,
    preprocess,
    upright,
    upright_size,
)
from xdl_monitor.modalities.image.traits import FILE_TRAITS, file_traits
from xdl_monitor.models.signature import ImageShape
from xdl_monitor.traffic.spec import SourceSpec

_HEADERS_READ = 200
_ORIGINALS = 16
_MAX_LOG_FOLDERS = 100
_LARGEST_GUESS = 1024**2


class _UnreadableError(Exception):
    """Its message completes "the image …"."""


class ImageReader:
    """A relative path starts at the audit file's folder or, failing that, at the log's."""

    def __init__(self, settings: ModelSettings, spec: SourceSpec) -> None:
        self._model = settings
        self._folders = [spec.folder]
        if (source := spec.location) is not None:
            with suppress(InputError, OSError):  # a database has no folder
                log = locate(source, spec.folder)
                logs = [log] if log.exists() else glob_paths(source, spec.folder)
                parents = list(dict.fromkeys(log.parent for log in logs))
                self._folders += [log, *parents[:_MAX_LOG_FOLDERS]]

    def shape_for(self, wanted: ImageShape, sample: Sample) -> tuple[int, int, int]:
        """What the model and the settings leave open is as in the images themselves."""
        height, width = self._model.size or (wanted.height, wanted.width)
        if (wanted.height or height, wanted.width or width) != (height, width):
            raise InputError(f"The model takes {wanted.height}×{wanted.width}. Remove model.size.")
        channels = wanted.channels
        if not (height and width and channels):
            shapes = self._shapes(sample)
            usual = max(shapes, key=lambda shape: (shapes[shape], shape))
            if not (height and width) and len({shape[:2] for shape in shapes}) > 1:
                raise InputError(
                    "The images differ in size, and the model does not fix one. Set model.size to "
                    f"the height and width that production uses, such as [{usual[0]}, {usual[1]}]."
                )
            height, width = height or usual[0], width or usual[1]
            channels = channels or ((wanted.values or 0) // (height * width) or usual[2])
            if height * width > _LARGEST_GUESS and not self._model.size:
                raise InputError("The model takes any size. Set model.size to production's.")
        if wanted.values and (wanted.values != height * width * channels or channels not in MODES):
            raise InputError(
                f"The model takes {wanted.values:,} values, which are no image of "
                f"{height}×{width}. Set model.size to the height and width that it was trained on."
            )
        return height, width, channels

    def read(self, sample: Sample, shape: tuple[int, int, int]) -> Sample:
        """The sample with pixels in place of paths, less the rows whose files cannot be read."""
        ((name, column),) = sample.features.items()
        paths = column.cells()
        pixels = np.zeros((len(paths), *shape), np.uint8)
        faults: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(paths), bool))
        traits, rotated = np.zeros((len(paths), len(FILE_TRAITS))), 0
        for row, path in enumerate(paths):
            try:
                with self._opened(path) as image:
                    pixels[row] = preprocess(image, self._model, shape)
                    traits[row] = file_traits(image, self._model)
                    rotated += bool(orientation(image, self._model))
            except _UnreadableError as error:
                faults[f"the image {error}"][row] = True
        tails = np.array([path and path[-36:] for path in paths], object)
        unusable = [Unusable(rows, reason, tails) for reason, rows in faults.items()]
        of_files = dict(zip(FILE_TRAITS, map(Column.of, traits.T), strict=True))
        sample = replace(sample, features={name: Column.of(pixels)}, of_files=of_files)
        sample = sample.without(unusable)
        if not rotated or "exif_rotation" in self._model.model_fields_set:
            return sample
        return sample.with_warnings(
            f"{rotated:,} of the sampled images were turned upright by their EXIF tags, as OpenCV "
            "and Hugging Face pipelines do. If production does not, as with Pillow's Image.open, "
            "set model.exif_rotation to false."
        )

    def originals(
        self, sample: Sample, shape: tuple[int, int, int]
    ) -> Iterator[tuple[Image.Image, Pixels]]:
        """Yield the first few images, only turned upright, each with the pixels made of it."""
        (column,) = sample.features.values()
        for path in column.cells()[:_ORIGINALS]:
            with suppress(_UnreadableError), self._opened(path) as image:
                if not image.mode.startswith("I"):  # other libraries clip these, and we do not
                    yield upright(image, self._model).copy(), preprocess(image, self._model, shape)

    def _shapes(self, sample: Sample) -> Counter[tuple[int, int, int]]:
        (column,) = sample.features.values()
        shapes: Counter[tuple[int, int, int]] = Counter()
        for path in column.cells()[:_HEADERS_READ]:
            with suppress(_UnreadableError), self._opened(path) as image:
                is_grey = Image.getmodebase(image.mode) == "L"
                shapes[*upright_size(image, self._model), 1 if is_grey else 3] += 1
        return shapes or Counter([(1, 1, 1)])  # `read` will say what is wrong with them

    @contextmanager
    def _opened(self, path: str | None) -> Iterator[Image.Image]:
        """With only its header read so far."""
        too_large = _UnreadableError(f"has more than {MAX_PIXELS:,} pixels")
        try:
            with self._found(path).open("rb") as file, warnings.catch_warnings(action="ignore"):
                image = Image.open(file, formats=("PNG", "JPEG"))
                if image.width * image.height > MAX_PIXELS:
                    raise too_large
                yield image
        except Image.DecompressionBombError:
            raise too_large from None
        except PermissionError:
            raise _UnreadableError("may not be read") from None
        except (OSError, SyntaxError, ValueError):
            raise _UnreadableError("is damaged, or is no PNG or JPEG") from None

    def _found(self, path: str | None) -> AnyPath:
        if path is None:
            raise _UnreadableError("has no path")
        # A cell of the log must not make the audit call whichever host it names.
        if scheme(path) not in (None, "file", "s3", "gs", "gcs", "az", "abfs"):
            raise _UnreadableError("is at a URL other than an object store's")
        for folder in self._folders:
            with suppress(OSError, ValueError):
                if (file := locate(path, folder)).is_file():
                    return file
        raise _UnreadableError("does not exist")
