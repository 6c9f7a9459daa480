"""Identifies a served model by what its server says, and by its answers to fixed, made-up rows.

The rows depend on the columns' number and types alone, so the identity does not move with the
traffic.
"""

from collections.abc import Sequence

import numpy as np

from xdl_monitor.models.backends.endpoints.protocol import Cells, holds_text
from xdl_monitor.models.backends.endpoints.refused_rows import Scorer
from xdl_monitor.models.signature import InputSpec

Fingerprint = tuple[float, ...]

# Changing any of these gives every served model a new identity.
_SCALES = (2, 2, 2, 2, 2, 2, 3, 5, 10, 20, 50, 100, 100, 1000, 10_000, 100_000)
_TEXTS = (
    "This is very good, and I would like more of it.",
    "This is bad. It does not work, and I want my money back.",
    "Please call me about the new account today.",
    "The price of the game went up last year.",
)
_CATEGORY = "a"
_STRIDES = (7919, 104_729, 1_000_003)
_DIGITS = 4
# Other hardware, or other threads, move an answer by less than this.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 5e-3, 1e-5


def made_up_rows(like: Cells, specs: Sequence[InputSpec], *, is_text: bool) -> list[Cells]:
    """Return sets of fixed rows for columns like these, the second for a stricter model.

    The first has whole numbers of every size, and a word. The second has only 0, 1 and gaps.
    """
    if is_text:
        sides = [np.roll(_TEXTS, side) for side in range(like.shape[1])]
        return [np.column_stack(sides).astype(object)]
    row, column = np.indices((len(_SCALES), like.shape[1])) + 1
    mixed = (row * _STRIDES[0] + column * _STRIDES[1]) ** 2 % _STRIDES[2]
    numbers = mixed % np.array(_SCALES)[:, None]
    for index, spec in enumerate(specs[: like.shape[1]]):
        if spec.whole_range:
            numbers[:, index] %= spec.whole_range[1] + 1
    varied, plain = numbers.astype(object), (numbers % 2).astype(object)
    is_text_column = [holds_text(cells) for cells in like.T]
    varied[:, is_text_column], plain[:, is_text_column] = _CATEGORY, None
    return [varied, plain]


def take_fingerprint(scorer: Scorer, rows: Cells, earlier: Sequence[Fingerprint]) -> Fingerprint:
    """Return the answers to the rows, or nothing if they are refused.

    An earlier fingerprint that differs only by rounding is returned instead, to keep its hash.
    """
    values: list[float] = []
    for start in range(0, len(rows), size := scorer.client.room):
        if (answers := scorer.try_twice(rows[start : start + size], are_real=False)) is None:
            return ()
        # Two columns tell as much as a thousand.
        values += np.nan_to_num(answers.values[:, :2], posinf=0, neginf=0).ravel().tolist()
    for known in earlier:
        if len(known) == len(values) and np.allclose(
            known, values, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE
        ):
            return known
    return tuple(float(f"{value:.{_DIGITS}g}") for value in values)
