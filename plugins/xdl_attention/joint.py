"""The jointly trained explainer as an audit's `explain.method`."""

from collections.abc import Sequence

import numpy as np

from xdl_attention.alignment import Alignment
from xdl_monitor.extension import Explainer, LocalModel, Space

_FOLDS = 2


class Joint(Explainer):
    """A weight is what the layperson takes the word to say for the answer, in log-odds."""

    name = "joint"
    kinds = ("text",)
    learns = True

    def explain(
        self, space: Space, ids: Sequence[str], rng: np.random.Generator
    ) -> list[LocalModel]:
        """No row is explained by a network that learnt from it, and so could recall its answer."""
        from xdl_attention.learning.game import train_explainer  # torch takes seconds to import

        texts = [text for row in range(len(space.scores)) if (text := space.text(row))]
        is_value = space.scores.shape[1] == 1
        scores = np.eye(2)[space.groups] if is_value else space.scores
        columns = np.ones(len(texts), int) if is_value else space.groups
        explained = {}
        for asked in filter(None, (range(fold, len(ids), _FOLDS) for fold in range(_FOLDS))):
            taught = np.setdiff1d(range(len(texts)), asked)
            explainer = train_explainer(
                [texts[row].text for row in taught],
                scores[taught],
                states=space.scores[taught] if is_value else None,
                told=0,
                seed=int(rng.integers(2**62)),
            )
            said = explainer._effects([texts[row].text for row in asked])
            for row, (spans, says) in zip(asked, said, strict=True):
                lead = says[:, columns[row]] - np.delete(says, columns[row], axis=1).mean(axis=1)
                effects = Alignment(texts[row], spans).by_part(lead)
                explained[row] = LocalModel.of(
                    space, row, ids[row], effects, self.settings.features
                )
        return [explained[row] for row in range(len(ids))]

    def queries(self, space: Space, rows: int) -> int:
        return 0
