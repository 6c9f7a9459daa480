"""Puts the traffic's true outcomes in the model's terms."""

from collections.abc import Sequence

import numpy as np

from xdl_monitor import spelling
from xdl_monitor.errors import InputError, listing
from xdl_monitor.results import Column, Floats
from xdl_monitor.results.wording import cell
from xdl_monitor.serving.outputs import OutputReading

_ENOUGH_TO_JUDGE = 200


def outcomes(
    labels: Column, reading: OutputReading, unknown: Sequence[str], key: str = "traffic.label"
) -> Floats:
    """Each row's true class index or value, and NaN where it is missing or spelled as `unknown`."""
    unknowns = spelling.Vocabulary(unknown)
    # Without names of its own, a model's classes are its output's positions.
    own = reading.own_classes or [str(index) for index in range(len(reading.classes))]
    vocabularies = [spelling.Vocabulary(names) for names in (reading.classes, own)]
    truths, strangers = np.full(len(labels.values), np.nan), []
    for code in np.flatnonzero(~labels.is_missing):
        value = labels.values[code]
        if unknowns.match(cell(value)) is not None:
            continue
        if reading.kind == "value":
            truth = _number(value)
        else:
            truth = _class_index(cell(value), *vocabularies)
        if truth is not None:
            truths[code] = truth
        elif not spelling.is_missing(cell(value)):
            strangers.append(cell(value))
    if strangers:
        expected = (
            f"the model's classes are {listing(reading.classes)}. Set model.classes to the labels' "
            "names, in output order"
            if reading.classes
            else "the model outputs a value. If it is a classifier, set model.output"
        )
        raise InputError(
            f"{key} holds {listing(strangers, 5)}, but {expected}. Labels that mean "
            "no outcome yet belong in traffic.unknown_labels."
        )
    return truths[labels.codes]


def mismatch_warnings(scores: Floats, truths: Floats) -> list[str]:
    """A model that does no better than chance was probably fed the wrong columns."""
    known = ~np.isnan(truths)
    scores, truths = scores[known], truths[known]
    targets = truths[:, None]
    if scores.shape[1] > 1:
        targets = targets == np.arange(scores.shape[1])
    if len(truths) < _ENOUGH_TO_JUDGE or not targets.std(axis=0).any():
        return []
    products = ((scores - scores.mean(axis=0)) * (targets - targets.mean(axis=0))).sum(axis=1)
    if products.mean() > 2 * products.std() / np.sqrt(len(products)):
        return []
    return [
        "The model predicts the outcomes no better than chance. Check the order of "
        "traffic.features and of model.classes."
    ]


def _class_index(text: str, named: spelling.Vocabulary, own: spelling.Vocabulary) -> int | None:
    # Once class 1 has been named, say, `refused`, nothing says that `yes` means it.
    is_yes_or_no = spelling.truth(text) is not None and spelling.folded(text)[0] in "yn"
    for vocabulary in (named,) if is_yes_or_no and text not in own.known else (named, own):
        if (match := vocabulary.match(text)) is not None:
            return vocabulary.known.index(match)
    return None


def _number(value: str | float) -> float | None:
    try:
        number = float(value)
    except ValueError:
        return None
    return number if np.isfinite(number) else np.nan
