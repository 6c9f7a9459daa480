"""What Shapley values are computed from: the scores of a row with only some of its parts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.perturbation.capabilities import SupportsDonors
from xdl_monitor.perturbation.space import Space

STRATA = 8
CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Game:
    """One row, and the *donors* whose parts replace those that it does not keep.

    Attributes
    ----------
    score, donor_scores
        The explained score of the row, and of each donor.
    differs
        For each donor and part, whether the donor's value is another than the row's.
    strata
        For each donor and part, a number under `STRATA` that similar values share.
    copies
        For each donor, how many are equal to it. All but the first of those have 0.
    ask
        Scores the row for each mask of kept parts, with the rest from the donor beside it.
    """

    score: float
    donor_scores: Floats
    differs: Mask
    strata: Ints
    copies: Ints
    ask: Callable[[Mask, Ints], Floats]

    @property
    def parts(self) -> int:
        return int(self.differs.shape[1])

    @property
    def base(self) -> float:
        return float(self.donor_scores.mean())

    @property
    def masks_at_once(self) -> int:
        return max(2, CELLS_AT_ONCE // max(1, self.parts))


class SampleBaseline:
    """Compares a row with other rows of its sample, whose values replace its own."""

    def __init__(self, space: Space, rows: Ints) -> None:
        assert isinstance(space, SupportsDonors)
        self._space, self._rows = space, rows
        self._ask = space.with_donors
        self._codes = np.column_stack([column.codes for column in space.inputs.values()])
        self._donor_codes = codes = self._codes[rows]
        self._strata = np.column_stack([_strata(column) for column in codes.T])
        as_bytes = codes.view(f"V{codes.itemsize * codes.shape[1]}").ravel()
        _, first, counts = np.unique(as_bytes, return_index=True, return_counts=True)
        self._copies = np.zeros(len(rows), int)
        self._copies[first] = counts

    def game(self, row: int) -> Game:
        space = self._space

        def ask(kept: Mask, donors: Ints) -> Floats:
            return space.explained_score(row, self._ask(row, kept, self._rows[donors]))

        scores = space.explained_score(row, space.scores).astype(float)
        differs = self._donor_codes != self._codes[row]
        return Game(
            float(scores[row]), scores[self._rows], differs, self._strata, self._copies, ask
        )


class HiddenBaseline:
    """Compares a row with itself with every part hidden, in the way that its space hides them."""

    def __init__(self, space: Space) -> None:
        self._space = space

    def game(self, row: int) -> Game:
        space, parts = self._space, self._space.parts(row)

        def ask(kept: Mask, donors: Ints | None = None) -> Floats:
            return space.explained_score(row, space.keeping_in(row, kept))

        score = float(space.explained_score(row, space.scores[row]))
        hidden = ask(np.zeros((1, parts), bool)).astype(float) if parts else np.array([score])
        differs = np.ones((1, parts), bool)
        return Game(score, hidden, differs, np.zeros((1, parts), int), np.ones(1, int), ask)


def _strata(codes: Ints) -> Ints:
    """Cut a column at its quantiles, more finely in the tails, where effects differ most."""
    counts = np.bincount(codes)
    quantiles = (np.cumsum(counts) - counts / 2) / len(codes)
    of_code = (STRATA * np.arccos(1 - 2 * quantiles) / np.pi).astype(np.int8)
    return np.asarray(of_code[codes])
