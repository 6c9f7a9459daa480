"""A few changes to a row that get it another decision."""

import numpy as np

from xdl_monitor.results import Change, Counterfactual, Floats, Inputs
from xdl_monitor.results.wording import cell
from xdl_monitor.spaces.space import Space

_MOST_CHANGES = 4


def find_counterfactual(space: Space, row: int) -> Counterfactual | None:
    """Greedily makes the change that helps most, until a smallest one suffices.

    For a regression, another decision is a value outside the row's band. None if a few changes to
    values seen in the traffic are not enough.
    """
    task, answer = space.model.task, space.answers[row]
    low, high = task.band(answer)
    original = current = _row(space.inputs, row)

    def progress(scores: Floats) -> Floats:
        if space.model.reading.classes:
            return -task.margins(scores)[:, task.explained_column(answer)]
        return np.asarray(np.abs(scores[:, 0] - answer))

    for _ in range(_MOST_CHANGES):
        edits, sizes = space.edits(current)
        if not len(sizes):
            break
        scores = space.model.score(edits)
        answers = task.decide(scores)
        differs = (answers < low) | (answers > high)
        if differs.any():
            best = int(np.where(differs, sizes, np.inf).argmin())
            return Counterfactual(
                prediction=task.prediction(answers[best]),
                changes=_changes(original, _row(edits, best)),
            )
        current = _row(edits, int(progress(scores).argmax()))
    return None


def _row(inputs: Inputs, row: int) -> Inputs:
    return {name: column.take(slice(row, row + 1)) for name, column in inputs.items()}


def _changes(before: Inputs, after: Inputs) -> tuple[Change, ...]:
    return tuple(
        Change(feature=name, before=cell(column.cells()[0]), after=cell(after[name].cells()[0]))
        for name, column in before.items()
        if column.codes[0] != after[name].codes[0]
    )
