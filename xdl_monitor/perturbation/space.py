"""The interface for perturbing a sample, so that each explainer and check is written only once.

A *row* is a position in the sample. A row's *parts* are what a perturbation keeps or changes:
columns, words, sentences or superpixels. *Features* are what parts stand for across rows, and are
given as positions in `Space.features`.

To add a kind of input, subclass `parts.PartsSpace` and implement its six abstract methods:

- `for_sample`: build the same kind of space for another sample;
- `parts`: count a row's parts;
- `weight`: name a part, and the feature that it stands for;
- `hide`: make copies of a row with some parts hidden;
- `to_columns` and `to_bytes`: turn those copies into model inputs, and into cache keys.

That is enough for LIME, anchors, counterfactuals, reliance and the checks that rest on them.
Subclass `Space` itself only if rows share their perturbations, as a table's rows do.

The rest is optional. `display.Display` draws rows for reports, `vectors.SupportsVectors` enables
xGEM and the soft tree, `grid.SupportsGrid` a direct search for the rule book, and `capabilities`
has one small protocol for each other extra.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xdl_monitor.data.sample import Column, Floats, Inputs, Ints, Mask
from xdl_monitor.models.model import Model
from xdl_monitor.models.tensors.tokens import ByToken
from xdl_monitor.perturbation.display import Display
from xdl_monitor.perturbation.rules import Rules
from xdl_monitor.results import About, Artefact, Region, Weight

Replacements = Iterator[tuple[float, Floats]]
"""For each way of making a change, its weight and the sample's scores. The weights sum to 1."""
MIN_TESTED = 10
"""The fewest features to which a limit on time or memory cuts the checks."""

_SCORES_KEPT = 75_000_000


@dataclass(frozen=True)
class Neighbourhood:
    """Perturbations of one row, with the model's scores for them.

    `kept` has a row for each part and a column for each perturbation.
    """

    kept: Mask
    scores: Floats


@dataclass(frozen=True)
class Text:
    """A row of text, split into words.

    Attributes
    ----------
    text
        The text as it was logged. A pair's two texts have a line break between them.
    spans
        Each word's start and end in `text`, with shape (words, 2).
    parts
        The part that each word belongs to. Repeats of a word are one part.
    starts
        Where each of the row's one or two texts starts in `text`.
    """

    text: str
    spans: Ints
    parts: Ints
    starts: tuple[int, ...] = (0,)


class Space(ABC):
    """A sample of the traffic, the model, and the ways in which the sample can be perturbed.

    A check finds it at `context.space`, and an explainer is given it. A *row* is a position in the
    sample, and its *parts* are its columns, distinct words, sentences or superpixels.

    Attributes
    ----------
    scores
        The model's output for each row: a probability for each class, or one value.
    answers
        The decision for each row: the position of its class, or its value.
    features
        The names of the features. Methods take a feature as a position in this tuple.
    query_limit
        Roughly the most model queries that one step of an audit should make.

    Examples
    --------
    Score the first row without each of its parts in turn:

    >>> masks = ~np.eye(space.parts(0), dtype=bool)
    >>> (scores,) = space.keeping([masks], seed=0)
    """

    display = Display()
    """Draws rows and features for reports. This default draws nothing."""
    part_in_words = "The {}"
    """The template that names a part at the start of a sentence."""
    has_levels = False
    """Whether `levels` is defined."""
    artefacts: Sequence[Artefact] = ()
    """What was learnt to define the features. Later audits get it in their history."""
    queries_per_mask = 1
    """How many model queries `keeping` makes for each mask."""
    parts_fitted = 32
    """The most parts that LIME fits together. The fit's cost grows with the square of this."""
    squared_width_per_part = 2 * 0.75**2
    """LIME's squared kernel width, for each part. This equals the lime package's default, which
    is the square root of a kernel of width 0.75 * sqrt(parts)."""

    def __init__(
        self,
        inputs: Inputs,
        model: Model,
        scores: Floats,
        features: Sequence[str],
        query_limit: int,
    ) -> None:
        self.inputs, self.model, self.scores = inputs, model, scores
        self.answers = model.task.decide(scores)
        self.features = tuple(features)
        self.query_limit = query_limit

    @abstractmethod
    def for_sample(self, inputs: Inputs, scores: Floats) -> "Space":
        """Return the space of another sample, in which each feature has the same position."""

    # The sample as it is

    def prediction(self, row: int) -> str | float:
        """Return the model's answer for a row as users know it: a class's name, or a value."""
        return self.model.task.prediction(self.answers[row])

    def explained_score(self, row: int, scores: Floats) -> Floats:
        """Select from `scores` the output that is explained for a row, such as its class's."""
        return scores[..., self.model.task.explained_column(self.answers[row])]

    @property
    def groups(self) -> Ints:
        """Each row's class or, for a regression, 1 above the median answer and 0 otherwise."""
        return self.model.task.groups(self.answers)

    def text(self, row: int) -> Text | None:
        """Return a row as a text with its words, or None if its parts are not words."""
        return None

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of an ONNX model's outputs."""
        return self.model.backend.signature.outputs

    def by_token(self, rows: int, outputs: Sequence[str] = ()) -> Iterator[ByToken]:
        """Yield the tokens of the first rows, with the model's outputs for each token.

        Parameters
        ----------
        rows
            How many rows to run the model on.
        outputs
            The outputs that are wanted, from `Space.outputs`.

        Returns
        -------
        Iterator[ByToken]
            Each row's tokens and outputs, without padding. Empty unless the model takes token ids.
        """
        first_rows = {name: column.take(slice(rows)) for name, column in self.inputs.items()}
        return self.model.by_token(list(outputs), first_rows)

    # Perturbing one row's parts, for the explainers

    @abstractmethod
    def parts(self, row: int) -> int:
        """Return how many parts a row has."""

    @abstractmethod
    def weight(self, row: int, part: int, value: float) -> Weight:
        """Label a part's weight with its feature, and with what keeping the part means."""

    @abstractmethod
    def keeping(self, masks: Iterable[Mask], seed: int) -> list[Floats]:
        """Score the sample's first rows with only some of their parts kept.

        Parameters
        ----------
        masks
            For each row in turn, a boolean matrix of shape (masks, parts). True keeps a part.
        seed
            Seeds the random values that hide a table's columns. All masks of a row share them.

        Returns
        -------
        list[Floats]
            For each row, the model's scores, with shape (masks, outputs).
        """

    def keeping_in(self, row: int, masks: Mask) -> Floats:
        """Score any one row under each of its masks, as `keeping` does the first rows."""
        earlier = (np.zeros((0, self.parts(other)), bool) for other in range(row))
        return self.keeping([*earlier, masks], seed=0)[-1]

    @abstractmethod
    def neighbourhoods(
        self, rows: Sequence[int], samples: int, rng: np.random.Generator
    ) -> Iterator[Iterable[Neighbourhood]]:
        """Yield each row's neighbourhoods for LIME, which double in size up to `samples`.

        Each is scored only when it is reached, so a caller that stops early saves queries.
        """

    @abstractmethod
    def neighbourhood_queries(self, rows: int, samples: int) -> int:
        """Return the most queries that the neighbourhoods of the first `rows` rows can take."""

    @abstractmethod
    def rules(self, rows: Sequence[int]) -> Sequence[Rules[Any]]:
        """Return the candidate anchors of these rows, grouped by who shares them."""

    # Replacing a feature in every row, for reliance and the checks

    @abstractmethod
    def replacements(self, feature: int) -> Replacements:
        """Score the sample with a feature removed, or replaced by other rows' values."""

    @abstractmethod
    def replacements_together(
        self, features: Sequence[int], rng: np.random.Generator
    ) -> Replacements:
        """Score the sample with several features removed or replaced at once."""

    def decoys(self, features: Sequence[int], rng: np.random.Generator) -> Replacements:
        """Score the sample with an equally large, unrelated part removed, as a control.

        Empty unless the features are so large that their size alone could move the scores.
        """
        return iter(())

    @property
    def max_features_kept(self) -> int:
        """How many features fit in memory, since reliance keeps every row's scores for each."""
        return max(MIN_TESTED, _SCORES_KEPT // self.scores.size)

    def shortlist(self, important: Sequence[int]) -> list[int]:
        """Choose features to test within the query limit, given the most important first.

        Their names go into the record and cannot be erased. Where features are a row's content,
        such as its words, leave out those that few rows share.
        """
        return list(range(len(self.features)))

    # What a feature is

    def about(self, feature: int) -> About:
        """Return what sort of thing a feature is, such as a word or a region."""
        return "feature"

    def column(self, feature: int) -> Column | None:
        """Return a feature's values, or None if it is not one of the model's inputs."""
        return None

    def members(self, feature: int) -> Mapping[int, Ints]:
        """Return the rows with each of a concept's words. Any other feature has no words."""
        return {}

    def region(self, feature: int) -> Region | None:
        """Return a feature's place in an image, or None if it has none."""
        return None

    def occurrences(self) -> Mapping[int, int]:
        """Count the rows with each feature that a row either has or lacks, such as a word.

        `levels` marks those rows with 1.
        """
        return {}

    def levels(self, feature: int) -> Ints:
        """Return each row's value of a feature as one of a few levels, such as its bin."""
        raise TypeError("This kind of input has no levels. A check's `kinds` must leave it out.")
