"""The space of texts, whose distinct words are the parts."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from xdl_monitor.config import AnchorSettings, ExplainSettings, PolicySettings
from xdl_monitor.data.sample import Column, Floats, Inputs, Ints, Mask, Sample
from xdl_monitor.modalities.text.concepts import ConceptIndex
from xdl_monitor.modalities.text.display import TextDisplay
from xdl_monitor.modalities.text.index import DECOYS
from xdl_monitor.modalities.text.picks import pick_texts
from xdl_monitor.modalities.text.sides import Sides
from xdl_monitor.modalities.text.similar import SimilarWords
from xdl_monitor.modalities.text.survey import Survey
from xdl_monitor.modalities.text.traits import text_traits
from xdl_monitor.models.model import Model
from xdl_monitor.perturbation.parts import PartsRule, PartsSpace
from xdl_monitor.perturbation.space import Replacements, Space, Text
from xdl_monitor.results import About, Condition, Weight
from xdl_monitor.results.redaction import MIN_SHARING
from xdl_monitor.results.wording import quoted_word, word_and_side

_MOST_TESTED = {"word": 80, "concept": 20}
_MAX_SURVEY_QUERIES = 4000
_SURVEYED_PER_LIME_WORD = 3
_WORDS_EMBEDDED = 300


class TextSpace(PartsSpace[str]):
    """Perturbs a text, or a pair of texts, by removing or replacing words.

    Features are the terms of a `ConceptIndex`. The `known` words are features even if no text has
    them.
    """

    has_levels = True
    bytes_outlast_sample = True
    parts_per_step = 8
    part_in_words = "The word {}"
    # A narrow kernel, since the score of a few scattered words says little about the whole text.
    squared_width_per_part = 1 / 3

    def __init__(
        self,
        inputs: Inputs,
        model: Model,
        scores: Floats,
        query_limit: int,
        policy: PolicySettings,
        explain: ExplainSettings,
        anchors: AnchorSettings,
        known: Collection[str] = (),
    ) -> None:
        self._explain, self._anchors = explain, anchors
        self.sides = Sides.of(inputs)
        self._index = ConceptIndex(self.sides.join(inputs), policy, known, self.sides)
        self._documents, self._rows_of = self._index.documents, self._index.texts_of
        super().__init__(inputs, model, scores, self._index.names, query_limit)
        self.display = TextDisplay(self._index)

    def for_sample(self, inputs: Inputs, scores: Floats) -> Space:
        sections = self._index.policy, self._explain, self._anchors
        return TextSpace(inputs, self.model, scores, self.query_limit, *sections, self.features)

    def text(self, row: int) -> Text:
        document = self._documents[row]
        _, part_of = document.distinct_words()
        _, starts, texts = zip(*self.sides.each(document.text), strict=True)
        return Text("\n".join(texts), document.spans, part_of, starts)

    def parts(self, row: int) -> int:
        return len(self._words(row))

    def weight(self, row: int, part: int, value: float) -> Weight:
        term = int(self._words(row)[part])
        word, concept = self.features[term], self._index.concept_of.get(term)
        group = None if concept is None else self.features[concept]
        return Weight(feature=word, appearance=group, condition=quoted_word(word), weight=value)

    def hide(self, row: int, kept: Iterable[Mask]) -> Iterator[str]:
        document = self._documents[row]
        _, part_of = document.distinct_words()
        blank = "" if self._explain.hide_with == "nothing" else self._anchors.placeholder
        original = np.array(document.pieces(), object)
        changed = original.copy()
        for mask in kept:
            changed[1::2] = np.where(mask[part_of], original[1::2], blank)
            yield "".join(changed.tolist())

    def to_columns(self, items: list[str]) -> list[Column]:
        return self.sides.columns(items)

    def to_bytes(self, item: str) -> bytes:
        return item.encode(errors="surrogatepass")

    def disguise(self, row: int, held: Mask, rngs: Iterable[np.random.Generator]) -> Iterator[str]:
        """Replace each word that is not held by a substitute, half of the time."""
        document = self._documents[row]
        words, part_of = document.distinct_words()
        original, by_part = np.array(document.pieces(), object), list(map(self._substitutes, words))
        substitutes = np.array([*chain(*by_part)], object)
        counts = np.array(list(map(len, by_part)), int)
        counts, firsts = counts[part_of], (np.cumsum(counts) - counts)[part_of]
        is_free = ~held[part_of]
        for rng in rngs:
            # One random number decides whether a word is replaced, and by which substitute.
            draws, changed = rng.random(len(part_of)), original.copy()
            replaced = np.flatnonzero(is_free & (draws < 0.5))
            choices = (2 * draws[replaced] * counts[replaced]).astype(int)
            changed[2 * replaced + 1] = substitutes[firsts[replaced] + choices]
            yield "".join(changed.tolist())

    def condition(self, row: int, part: int) -> Condition:
        word, side = word_and_side(self.features[self._words(row)[part]])
        return Condition(feature=side or word, op="has_word" if side else "contains", value=word)

    def rows_with(self, row: int, parts: PartsRule) -> Mask:
        covered = np.ones(len(self._documents), bool)
        for word in self._words(row)[list(parts)].tolist():
            covered &= self.levels(word) == 1
        return covered

    def promising(self, effects: Mapping[int, float]) -> Sequence[int]:
        """Order words by size of effect: "bad" speaks against "not bad", but its rule needs it."""
        return list(effects)

    def remove(self, features: Sequence[int]) -> Replacements:
        rows = self._index.texts_with(features)
        yield 1.0, self._scores_with(rows, (self._index.without(row, features) for row in rows))

    def decoys(self, features: Sequence[int], rng: np.random.Generator) -> Replacements:
        """Remove other words as a control for a pattern: cutting any lines moves a text's score."""
        if any(self.about(feature) == "pattern" for feature in features):
            rows = self._index.texts_with(features)
            for _ in range(DECOYS):
                texts = (self._index.decoy(row, features, rng) for row in rows.tolist())
                yield 1 / DECOYS, self._scores_with(rows, texts)

    def shortlist(self, important: Sequence[int]) -> list[int]:
        """Go by the survey, and mix in LIME's words at a lower rate, as it has seen few texts."""
        limes = [feature for feature in important if self.about(feature) == "word"]
        places = [
            *enumerate(self._survey.ranking()),
            *((_SURVEYED_PER_LIME_WORD * place, word) for place, word in enumerate(limes)),
        ]
        chosen, queries_left, room = [], self.query_limit, dict(_MOST_TESTED)
        for feature in dict.fromkeys(feature for _, feature in sorted(places)):
            queries, about = len(self._rows_of[feature]), self.about(feature)
            if room[about] and MIN_SHARING <= queries <= queries_left:
                chosen.append(feature)
                queries_left -= queries
                room[about] -= 1
        return chosen[: self.max_features_kept]

    def picks(self, budget: int) -> list[int]:
        """Pick with what the survey leaves of a tenth of LIME's queries."""
        queries = self._explain.rows * self._explain.samples // 10 - self._survey_queries
        return pick_texts(self._survey, budget, self._explain.features, queries)

    def members(self, feature: int) -> Mapping[int, Ints]:
        return {word: self._rows_of[word] for word in self._index.members.get(feature, ())}

    def about(self, feature: int) -> About:
        return self._index.about(feature)

    def levels(self, feature: int) -> Ints:
        """Return 1 for each text that has the term, and 0 for the others."""
        is_present = np.zeros(len(self._documents), int)
        is_present[self._index.texts_with([feature])] = 1
        return is_present

    def occurrences(self) -> Mapping[int, int]:
        return {term: len(rows) for term, rows in self._rows_of.items()}

    def traits(self, sample: Sample) -> Inputs:
        return text_traits(sample.features)

    def embedding(self, important: Sequence[int]) -> Floats:
        """Return unit vectors over the words that go most with the scores.

        The last dimension is for texts that have none of those words.
        """
        associations = list(self._associations().items())[:_WORDS_EMBEDDED]
        points = np.zeros((len(self._documents), len(associations) + 1), np.float32)
        for dimension, (word, association) in enumerate(associations):
            rows = self._rows_of[word]
            points[rows, dimension] = association / max(1, len(rows)) ** 0.5
        points[:, -1] = ~points.any(axis=1)
        return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))

    def _words(self, row: int) -> Ints:
        """Return the term that each of a row's parts is."""
        return self._documents[row].distinct_words()[0]

    def _scores_with(self, rows: Ints, texts: Iterable[str]) -> Floats:
        """Return the sample's scores with these rows' texts changed."""
        scores = self.scores.copy()
        scores[rows] = self.score(texts)
        return scores

    def _associations(self) -> dict[int, float]:
        """Return the size of the summed, centred margins of each word's texts, largest first."""
        margins = self.model.task.margins(self.scores)
        centred = margins - margins.mean(axis=0)
        sizes = {
            word: np.linalg.norm(centred[rows].sum(axis=0))
            for word, rows in self._rows_of.items()
            if word not in self._index.members
        }
        ranked = sorted(sizes, key=lambda word: (-round(sizes[word], 2), word))
        return {word: float(sizes[word]) for word in ranked}

    def _substitutes(self, word: int) -> Sequence[str]:
        """Return the words that may replace this one."""
        source = self._anchors.replace_with
        if source == "similar":
            return [word_and_side(self.features[term])[0] for term in self._similar.nearest(word)]
        listed = (
            source.get(word_and_side(self.features[word])[0]) if isinstance(source, dict) else ()
        )
        return listed or [self._anchors.placeholder]

    @property
    def _survey_queries(self) -> int:
        """Few beside those of either the checks or LIME."""
        queries = max(self.query_limit // 5, self._explain.rows * self._explain.samples // 20)
        return min(queries, _MAX_SURVEY_QUERIES)

    @cached_property
    def _survey(self) -> Survey:
        margins = self.model.task.margins(self.scores)
        return Survey(self._index, margins, self._margins_of, self._survey_queries)

    def _margins_of(self, texts: Iterable[str]) -> Floats:
        return self.model.task.margins(self.score(texts))

    @cached_property
    def _similar(self) -> SimilarWords:
        return SimilarWords(self._documents, len(self.features))
