"""Images as a kind of input."""

from math import prod

import numpy as np

from xdl_monitor.config import Settings
from xdl_monitor.data.sample import Column, Floats, Inputs, Sample
from xdl_monitor.errors import require_extra
from xdl_monitor.modalities.base import Modality
from xdl_monitor.modalities.budget import (
    BUDGET_SETTINGS,
    Workload,
    affordable_queries,
    attributes_searched,
    plan_within_budget,
)
from xdl_monitor.modalities.image.marks.marked import MarkedImages
from xdl_monitor.modalities.image.reader import ImageReader
from xdl_monitor.modalities.image.segmented import SegmentedImages
from xdl_monitor.modalities.image.space import ImageSpace
from xdl_monitor.modalities.image.vocabulary import learn_vocabulary
from xdl_monitor.modalities.many_classes import with_room_for_classes
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.models.backends.base import Backend
from xdl_monitor.models.model import Model
from xdl_monitor.models.signature import InputFormat
from xdl_monitor.models.tensors.image import ImageTensors
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.traffic.spec import SourceSpec

_TRIAL_PIXELS = 800_000
_MAX_TRIAL_IMAGES = 256
_XGEM_QUERIES = 250_000
# For each image: enough for its marks and the main regions and colours, and for every feature.
_MIN_CHECK_QUERIES, _MAX_CHECK_QUERIES = 12, 33


class ImageModality(Modality):
    """One image file for each row. The model's speed and the pixels' memory limit the work."""

    name = "image"
    input_format = InputFormat(ImageTensors, ("path",), "the one column of images' paths")
    special_settings = BUDGET_SETTINGS | {
        *("model.mean", "model.std", "model.size", "model.channels", "model.resize_to"),
        *("model.pad_colour", "model.background", "summaries.tree_depth"),
        *("policy.known_later", "policy.known_in_time"),
    }
    has_image_files = True
    replay_advice = (
        "Check that images are prepared as in production: model.channels, model.mean, model.std, "
        "model.resize, model.resize_to, model.interpolation and model.exif_rotation. Then check "
        "that model.path is the file in production."
    )

    # The traffic's sample settles it in `plan`, and all later samples are read at this size.
    _shape: tuple[int, int, int]

    def __init__(self, settings: Settings, backend: Backend, history: AuditHistory) -> None:
        require_extra("torch", "torch", "An audit of images")  # it composes the perturbed ones
        super().__init__(settings, backend, history)

    def plan(self, sample: Sample, spec: SourceSpec) -> WorkPlan:
        settings = self.settings
        required = self.backend.signature.image_shape
        self._shape = shape = ImageReader(settings.model, spec).shape_for(required, sample)
        count = int(np.clip(_TRIAL_PIXELS // prod(shape[:2]), 1, _MAX_TRIAL_IMAGES))
        trial = dict.fromkeys(sample.features, Column.of(np.zeros((count, *shape), np.uint8)))
        workload = Workload(
            explained_rows=100,
            perturbations=1000,
            anchored_rows=20,
            draws_per_anchor=5000,
            max_conditions=16,
            min_check_queries_per_row=_MIN_CHECK_QUERIES,
            max_check_queries_per_row=_MAX_CHECK_QUERIES,
            min_perturbations=120,
            min_anchor_queries=10_000,
            bytes_per_row=prod(shape),
            xgem_queries=_XGEM_QUERIES if attributes_searched(settings) else 0,
        )
        queries = affordable_queries(self.backend, trial, settings, self.history)
        workload = with_room_for_classes(workload, self.backend, trial, settings)
        return plan_within_budget(settings, workload, queries, len(sample))

    def read(self, sample: Sample, spec: SourceSpec) -> Sample:
        reader = ImageReader(self.settings.model, spec)
        self.backend.verify_images(reader.originals(sample, self._shape))
        return reader.read(sample, self._shape)

    def space(self, inputs: Inputs, model: Model, scores: Floats, plan: WorkPlan) -> Space:
        (column,) = inputs.values()
        marked = MarkedImages(column.values)
        vocabulary, artefacts = learn_vocabulary(marked, model.task.margins(scores), self.history)
        images = SegmentedImages(marked, vocabulary, self.history.watched)
        return ImageSpace(inputs, model, scores, plan.query_limit, images, artefacts)
