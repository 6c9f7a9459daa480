"""A model's answers to perturbed rows, so that a slow model is asked each of them only once."""

from collections.abc import Mapping, Sequence

import numpy as np

from xdl_monitor.data.sample import Floats, Mask

KEY_BYTES = 16
_MAX_BYTES = 64_000_000
_BYTES_PER_ENTRY = 150  # what a dictionary spends on one, beside the scores


class AnswerMemory:
    """Scores, by a digest of the row's content.

    `used` has those that this audit asked for. Only they are handed on, so that nothing lingers
    once its rows have left the window.
    """

    def __init__(self, earlier: Mapping[bytes, bytes]) -> None:
        self._earlier = earlier
        self.used: dict[bytes, bytes] = {}

    def recall(self, keys: Sequence[bytes], outputs: int) -> tuple[Floats, Mask]:
        """Return a row of scores for each key, and which of those rows are still to be filled."""
        scores, is_new = np.zeros((len(keys), outputs)), np.ones(len(keys), bool)
        for row, key in enumerate(keys):
            if answer := self.used.get(key) or self._earlier.get(key):
                scores[row], is_new[row] = np.frombuffer(answer), False
        return scores, is_new

    def keep(self, keys: Sequence[bytes], scores: Floats) -> None:
        """Remember these scores, unless the memory is full."""
        if len(self.used) * (_BYTES_PER_ENTRY + scores[0].nbytes) < _MAX_BYTES:
            self.used.update(zip(keys, map(np.ndarray.tobytes, scores), strict=True))
