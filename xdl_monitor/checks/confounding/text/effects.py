"""Estimates what each word does to the model's scores, so that a search needs few queries."""

import numpy as np
from scipy.sparse import diags_array, hstack, vstack
from scipy.sparse.linalg import lsqr

from xdl_monitor.checks.confounding.text.edits import Editor
from xdl_monitor.checks.confounding.text.lexicon import as_matrix
from xdl_monitor.data.sample import Floats
from xdl_monitor.modalities.text.space import TextSpace

_SHARE_EDITED, _MIN_EDITS = 0.3, 2
_RIDGE = 2.0


def word_effects(
    space: TextSpace, editor: Editor, weights: Floats, probes: int, rng: np.random.Generator
) -> Floats:
    """Return each word's effect on each class's margin, from a linear fit.

    It is fitted to `probes` random edits, and to the sampled texts, whose scores cost nothing but
    cannot tell a word from those that come with it. `weights` has the chance of each row.
    """
    lexicon, task = editor.lexicon, space.model.task
    lengths = np.maximum(np.diff(lexicon.bags.indptr), 1)
    rows = rng.choice(len(weights), probes, p=weights)
    sizes = np.maximum(_SHARE_EDITED * lengths, _MIN_EDITS).astype(int)
    drafts = [editor.draft(row, sizes[row], rng) for row in rows.tolist()]
    margins = task.margins(space.scores)
    moves = task.margins(space.score(draft.text(len(draft.words)) for draft in drafts))
    moves -= margins[rows]
    edited = as_matrix([draft.words for draft in drafts], len(lexicon.names))
    changes = edited - 2 * edited.multiply(lexicon.bags[rows])

    # A word counts for less in a long text.
    scales, row_weights = np.sqrt(lengths.mean() / lengths), np.sqrt(weights * len(weights))
    seen = hstack([diags_array(row_weights * scales) @ lexicon.bags, row_weights[:, None]])
    probed = hstack([diags_array(scales[rows]) @ changes, np.zeros((probes, 1))])
    design = vstack([seen, probed]).tocsr()
    targets = np.vstack([row_weights[:, None] * (margins - weights @ margins), moves])
    fits = [lsqr(design, target, damp=_RIDGE**0.5, atol=1e-4, btol=1e-4)[0] for target in targets.T]
    return np.column_stack(fits)[:-1]
