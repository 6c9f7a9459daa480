"""Walks, each of which turns a donor into a row part by part, in a random order and its reverse."""

from collections.abc import Callable

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Mask


def walk(
    differs: Mask,
    is_measured: Mask,
    rises: Floats,
    ask: Callable[[Mask, Ints], Floats],
    masks_at_once: int,
    rng: np.random.Generator,
) -> tuple[Floats, int]:
    """Return the mean of each measured part's two steps, and the number of queries made.

    `differs` and `is_measured` have a row for each walk and a column for each part. `rises` is each
    row's score less its donor's, which may be several numbers. `ask` scores masks of kept parts,
    given the walk that each belongs to.
    """
    walks, parts = np.arange(len(differs)), differs.shape[1]
    # A part in which the donor equals the row makes no step, and is put after the walk's end.
    turns = np.where(differs, rng.random(differs.shape), 2).argsort(axis=1).argsort(axis=1)
    turns, lengths = turns.astype(np.int32), differs.sum(axis=1)
    of_step, part = np.nonzero(is_measured)
    turn = turns[of_step, part]
    is_needed = np.zeros((len(walks), parts + 1), bool)
    is_needed[of_step, turn] = is_needed[of_step, turn + 1] = True
    is_needed[:, 0] = is_needed[walks, lengths] = False  # the scores at both ends are known

    # At each point: half the score with the parts so far, less half that with all the others.
    heights = np.zeros((*is_needed.shape, *rises.shape[1:]))
    heights[:, 0] = -rises / 2
    heights[walks, lengths] = rises / 2
    points, step = np.argwhere(is_needed).astype(np.int32), masks_at_once // 2
    for start in range(0, len(points), step):
        which, when = points[start : start + step].T
        kept = turns[which] < when[:, None]
        scores = ask(np.vstack([kept, ~kept]), np.tile(which, 2)).astype(float)
        heights[which, when] = (scores[: len(kept)] - scores[len(kept) :]) / 2
    return heights[of_step, turn + 1] - heights[of_step, turn], 2 * len(points)
