"""Finds texts' exemplars: the same texts, with enough words changed to get another decision."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xdl_monitor.checks.confounding.text.edits import Draft, Editor
from xdl_monitor.checks.confounding.text.lexicon import Lexicon
from xdl_monitor.data.sample import Floats, Inputs, Ints
from xdl_monitor.modalities.text.space import TextSpace
from xdl_monitor.models.model import take

# Doubling from the first to the most, and then halving, takes 12 queries at worst.
_FIRST_EDITS, _MAX_EDITS = 4, 128


@dataclass(frozen=True)
class EditedTexts:
    """Successful searches. `starts` are the rows' texts, and `ends` their exemplars.

    A control has as many edits as the exemplar has, but random ones.
    """

    space: TextSpace
    lexicon: Lexicon
    rows: Ints
    targets: Ints
    starts: NDArray[Any]
    ends: NDArray[Any]
    controls: NDArray[Any]

    def decode(self, texts: NDArray[Any]) -> Inputs:
        return dict(zip(self.space.inputs, self.space.to_columns(texts.tolist()), strict=True))


@dataclass(frozen=True)
class TextFold:
    """Some rows, and an estimate of each word's effect on each class that guides their edits."""

    space: TextSpace
    editor: Editor
    effects: Floats
    rows: Ints

    @property
    def inputs(self) -> Inputs:
        return take(self.space.inputs, self.rows)

    @property
    def decisions(self) -> Ints:
        return self.space.answers[self.rows].astype(int)

    def search(self, chosen: Ints, targets: Ints, rng: np.random.Generator) -> EditedTexts:
        """Search for an exemplar of its target class from each `chosen` row."""
        rows, editor, effects = self.rows[chosen], self.editor, self.effects
        drafts = [
            editor.draft(row, _MAX_EDITS, rng, effects[:, target] - effects[:, decision])
            for row, decision, target in zip(rows, self.decisions[chosen], targets, strict=True)
        ]
        edits = self._edits_needed(drafts, targets)
        found = np.flatnonzero(edits <= _MAX_EDITS)
        starts = [editor.lexicon.texts[row] for row in rows[found]]
        ends = [drafts[i].text(edits[i]) for i in found]
        controls = [editor.draft(rows[i], edits[i], rng).text(edits[i]) for i in found]
        texts = (np.array(each, object) for each in (starts, ends, controls))
        return EditedTexts(self.space, editor.lexicon, rows[found], targets[found], *texts)

    def _edits_needed(self, drafts: list[Draft], targets: Ints) -> Ints:
        """Return a number of edits that just reaches each target, or one over the most allowed."""
        too_few, enough = np.zeros(len(drafts), int), np.full(len(drafts), _MAX_EDITS + 1)
        while len(searches := np.flatnonzero(enough - too_few > 1)):
            doubled = np.maximum(2 * too_few, _FIRST_EDITS)
            tried = np.where(enough > _MAX_EDITS, doubled, (too_few + enough) // 2)
            scores = self.space.score(drafts[i].text(tried[i]) for i in searches)
            has_arrived = self.space.model.task.decide(scores) == targets[searches]
            arrived, short = searches[has_arrived], searches[~has_arrived]
            enough[arrived], too_few[short] = tried[arrived], tried[short]
        return enough
