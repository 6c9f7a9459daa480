"""Finds a counterfactual: a few changes to a row that get it another decision."""

from collections.abc import Collection
from itertools import compress

import numpy as np

from xdl_monitor.data.sample import Floats
from xdl_monitor.perturbation.capabilities import Edit, SupportsEdits
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Counterfactual

_MAX_CHANGES = 4


def find_counterfactual(
    space: Space, row: int, fixed: Collection[int] = ()
) -> Counterfactual | None:
    """Return a few changes to a row that alter its decision, or None if a few are not enough.

    The search is greedy. It makes the most helpful edit until some edit would alter the decision,
    and ends with the smallest of those. For a regression, another decision is a value outside the
    row's band. The `fixed` parts are never changed.
    """
    if not isinstance(space, SupportsEdits):
        return None
    task, answer = space.model.task, space.answers[row]
    low, high = task.band(answer)
    made: list[Edit] = []

    def progress(scores: Floats) -> Floats:
        if space.model.output_spec.classes:
            return -task.margins(scores)[:, task.explained_column(answer)]
        return np.asarray(np.abs(scores[:, 0] - answer))

    for _ in range(_MAX_CHANGES):
        edits, scores = space.edits(row, made)
        is_free = [edit.part not in fixed for edit in edits]
        edits, scores = list(compress(edits, is_free)), scores[np.array(is_free, bool)]
        if not edits:
            break
        answers = task.decide(scores)
        differs = (answers < low) | (answers > high)
        if differs.any():
            best = int(np.where(differs, [edit.size for edit in edits], np.inf).argmin())
            in_order = sorted([*made, edits[best]], key=lambda edit: edit.part)
            changes = tuple(edit.change for edit in in_order)
            prediction = task.prediction(answers[best])
            label = space.model.output_spec.prediction_label(prediction)
            return Counterfactual(prediction=prediction, label=label, changes=changes)
        made.append(edits[int(progress(scores).argmax())])
    return None
