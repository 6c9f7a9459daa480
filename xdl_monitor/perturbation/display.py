"""The interface for drawing a sample's rows and features in reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdl_monitor.data.sample import Floats, Inputs
from xdl_monitor.results import Anchor, Evidence, Picture


@dataclass(frozen=True)
class Branch:
    """A branch of a soft tree, taken by the vectors that score high on its `weights`.

    Its `name` is its path, such as "1.2". Of the `share` of rows that take it, most get `answer`.
    """

    name: str
    weights: Floats
    share: float
    answer: str


class Display:
    """Draws one sample for people to look at. `ids` are always the ids of all its rows.

    Every method draws nothing by default, so a kind of input overrides only those that suit it.
    """

    def row(self, row: int, weights: Mapping[int, float], anchor: Anchor | None) -> Evidence | None:
        """Draw a row with its parts marked by their weights."""
        return None

    def rows(
        self, title: str, captions: Mapping[int, str], important: Sequence[int]
    ) -> Evidence | None:
        """Draw the rows that have captions side by side, favouring the `important` features."""
        return None

    def feature(self, feature: int, rows: Sequence[int], ids: Sequence[str]) -> Evidence | None:
        """Draw a feature as it appears in the first few of these rows."""
        return None

    def similar_part(
        self, title: str, row: int, part: int, others: Sequence[int], ids: Sequence[str]
    ) -> Evidence | None:
        """Draw a row's part beside the most similar part of any of the other rows."""
        return None

    def tree(self, branches: Sequence[Branch]) -> list[Evidence]:
        """Draw a soft tree over this sample's vectors, given its branches depth first."""
        return []

    def change(self, before: Inputs, after: Inputs) -> tuple[Picture, ...]:
        """Draw one real row, its exemplar and their difference."""
        return ()
