"""The traits of texts: what can be said of each, whatever it is about."""

import numpy as np

from xdl_monitor.data.sample import Column, Inputs
from xdl_monitor.modalities.text.languages import language_of

_CHARACTERS_READ = 2000


def text_traits(inputs: Inputs) -> Inputs:
    """Return each column's lengths, language, and shares of capitals and digits."""
    traits: dict[str, Column] = {}
    for name, column in inputs.items():
        texts = [text or "" for text in column.values]
        starts = [text[:_CHARACTERS_READ] for text in texts]
        of_values = {
            "length in characters": np.array([len(text) for text in texts], float),
            "length in words": np.array([len(text.split()) for text in texts], float),
            "language": np.array([language_of(text) for text in texts], object),
            "share of capitals": np.array([_share(sum(map(str.isupper, s)), s) for s in starts]),
            "share of digits": np.array([_share(sum(map(str.isdigit, s)), s) for s in starts]),
        }
        traits |= {f"{name} {t}": Column.of(cells[column.codes]) for t, cells in of_values.items()}
    return traits


def _share(count: int, text: str) -> float:
    return round(count / max(1, len(text)), 3)
