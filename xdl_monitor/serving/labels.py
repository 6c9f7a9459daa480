"""Puts the traffic's true outcomes in the model's terms."""

import numpy as np

from xdl_monitor.errors import InputError, listing
from xdl_monitor.results import Column, Floats, wording
from xdl_monitor.serving.outputs import OutputReading


def outcomes(labels: Column, reading: OutputReading) -> Floats:
    """Each row's true class index, or NaN where the outcome is not known."""
    spellings = [wording.cell(value) for value in labels.values[~labels.is_missing]]
    index_of = {
        name: index
        for names in (reading.own_classes, reading.classes)
        for index, name in enumerate(names)
    }
    if unknown := [spelling for spelling in spellings if spelling not in index_of]:
        raise InputError(
            f"traffic.label holds {listing(unknown, 5)}, but the model's classes are "
            f"{listing(reading.classes)}. Set model.classes to the labels' names, in output order."
        )
    return np.array([*(index_of[spelling] for spelling in spellings), np.nan])[labels.codes]
