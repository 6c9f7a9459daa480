"""An anchor for anything that can be read off a text model's output, such as one word's tag."""

from collections.abc import Callable, Iterable, Mapping, Sequence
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
from xdl_monitor.results import Anchor
from xdl_monitor.traffic.sources.memory import MemorySource


def anchor_text(
    answer: Callable[[list[str]], Sequence[object]],
    text: str,
    *,
    traffic: Iterable[str] = (),
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Anchor:
    """Find the words of a text that suffice for a function's answer to stay the same.

    Parameters
    ----------
    answer
        Takes texts and returns one value for each that `==` can compare: a tag, a span or a
        translation.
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
    Anchor
        Its precision is the share of perturbed texts that get the same answer.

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
    return weigh_and_anchor(requested)[-1]


def _call(answer: Callable[[list[str]], Sequence[object]], texts: list[str]) -> list[object]:
    answers = list(answer(texts))
    if len(answers) != len(texts):
        raise InputError(f"The function gave {len(answers)} answers for {len(texts)} texts.")
    return answers
