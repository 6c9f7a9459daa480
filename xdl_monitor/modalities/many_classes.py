"""Keeps an audit of texts or images within memory, which grows with rows times classes."""

from dataclasses import replace

import numpy as np

from xdl_monitor.config import Settings
from xdl_monitor.data.sample import Inputs, count_rows
from xdl_monitor.errors import InputError
from xdl_monitor.modalities.budget import Workload
from xdl_monitor.models.backends.base import Backend
from xdl_monitor.models.model import take

_MAX_CLASSES = 25_000  # ImageNet-21k has 21,843
# This leaves room for 5,000 rows of 1,000 classes.
_BYTES_PER_CLASS = 60
_MAX_SCORES_FOR_ANCHORS = 150_000_000


def with_room_for_classes(
    workload: Workload, backend: Backend, trial: Inputs, settings: Settings
) -> Workload:
    """Ask the model how many classes it has, and shrink the work to suit. Refuse too many."""
    # An endpoint's first request settles its layout, which one row would not show.
    rows = trial if settings.model.url else take(trial, np.arange(1))
    try:
        classes = max(1, np.size(backend.predict(rows)) // count_rows(rows))
    except Exception:  # validating the sample comes next, finds the rows at fault and says why
        return workload
    if classes > _MAX_CLASSES:
        raise InputError(
            f"The model has {classes:,} classes, and the limit for texts and images is "
            f"{_MAX_CLASSES:,}. Audit a model that merges the rare ones into one."
        )
    anchored = max(1, _MAX_SCORES_FOR_ANCHORS // (classes * workload.draws_per_anchor))
    return replace(
        workload,
        bytes_per_row=max(workload.bytes_per_row, _BYTES_PER_CLASS * classes),
        anchored_rows=min(workload.anchored_rows, anchored),
    )
