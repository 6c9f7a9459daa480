"""An anchor for any function of a text, such as one word's tag or an answer about a picture."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from xdl_monitor.audit.loading import InputLoader
from xdl_monitor.audit.one_row import weigh_and_anchor
from xdl_monitor.audit.requested_rows import RequestedRows, one_row_settings
from xdl_monitor.config import Settings, parse_section
from xdl_monitor.data.sample import Floats
from xdl_monitor.errors import InputError
from xdl_monitor.modalities.registry import modality_class
from xdl_monitor.modalities.text.space import TextSpace
from xdl_monitor.results import Anchor
from xdl_monitor.seeds import stream
from xdl_monitor.traffic.sources.memory import MemorySource

_EXAMPLES = 5


class TextAnchor(Anchor):
    """An anchor of one text. `examples` are perturbed texts that meet it and keep the answer."""

    examples: tuple[str, ...] = ()


def anchor_text(
    answer: Callable[[list[str]], Sequence[object]],
    text: str,
    *,
    traffic: Iterable[str] = (),
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> TextAnchor:
    """Find the words of a text that suffice for a function's answer to stay the same.

    Parameters
    ----------
    answer
        Takes texts and returns one value for each that `==` can compare: a tag, a span, a
        translation, or the answer to a question about a picture that the function holds.
    text
        The text to explain.
    traffic
        Other texts, from which coverage and similar words are taken.
    settings
        The audit file's `[anchors]` table.
    seed
        The seed of the perturbations.

    Returns
    -------
    TextAnchor
        Its `precision` is the share of perturbed texts that get the same answer, and its `examples`
        are a few of those.

    Examples
    --------
    >>> first_tag = lambda texts: [tagger(text)[0] for text in texts]
    >>> anchor_text(first_tag, "Play it again").conditions
    """
    (original,) = _call(answer, [text])

    def same_answer(texts: list[str]) -> Floats:
        same = np.array([bool(other == original) for other in _call(answer, texts)], float)
        return np.column_stack([1 - same, same])

    sections = {
        "seed": seed,
        "model": {"classes": (f"not {original}", str(original))},
        "traffic": {"kind": "text"},
        # Removing a word would move those after it, and the function may go by position.
        "explain": {"hide_with": "placeholder"},
        "anchors": settings or {},
    }
    audit = one_row_settings(parse_section(Settings, sections))
    backend = modality_class("text").wrap_model(same_answer, audit)
    source = MemorySource(pd.DataFrame({"text": [text, *traffic]}))
    requested = RequestedRows.load(InputLoader(backend, source, audit), ["0"], None)
    space, _, anchor = weigh_and_anchor(requested)
    assert isinstance(space, TextSpace)
    return TextAnchor(**dict(anchor), examples=_examples(space, anchor, text, seed))


def _examples(space: TextSpace, anchor: Anchor, text: str, seed: int) -> tuple[str, ...]:
    """Draw other texts that meet the rule, and return the first few that keep the answer."""
    held = np.array(
        [space.condition(0, part) in anchor.conditions for part in range(space.parts(0))], bool
    )
    draws = space.disguise(0, held, stream(seed, "examples").spawn(2 * _EXAMPLES))
    others = [other for other in dict.fromkeys(draws) if other != text]
    is_same = space.model.task.decide(space.score(others)) == space.answers[0]
    return tuple(compress(others, is_same))[:_EXAMPLES]


def _call(answer: Callable[[list[str]], Sequence[object]], texts: list[str]) -> list[object]:
    answers = list(answer(texts))
    if len(answers) != len(texts):
        raise InputError(f"The function gave {len(answers)} answers for {len(texts)} texts.")
    return answers
