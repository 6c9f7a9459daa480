"""The base of spaces in which each row has its own parts, such as texts and images."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Generic, TypeVar

import numpy as np

from xdl_monitor.config import AnchorSettings
from xdl_monitor.data.sample import Column, Floats, Ints, Mask
from xdl_monitor.models.memory import KEY_BYTES
from xdl_monitor.perturbation.capabilities import Edit
from xdl_monitor.perturbation.rules import RuleSampler
from xdl_monitor.perturbation.space import Neighbourhood, Replacements, Space
from xdl_monitor.results import Change, Condition, Weight

Item = TypeVar("Item")
"""One perturbed row, in whatever form suits its kind: a string for a text, for example."""
PartsRule = tuple[int, ...]
"""A rule that holds these parts fixed. They are in ascending order."""

_BYTES_PER_BATCH = 32_000_000
_ITEMS_PER_BATCH = 1024
_MAX_EDITS = 200
_MIN_NEIGHBOURHOOD = 64


class PartsSpace(Space, Generic[Item]):
    """A space that perturbs a row by hiding some of its parts.

    A subclass implements `for_sample`, `parts`, `weight`, `hide`, `to_columns` and `to_bytes`.
    Everything else follows from those, and can be overridden where a kind of input knows better.
    """

    parts_fitted = 400  # LIME can fit many parts at once, since queries cost far more than the fit
    parts_per_step = 4
    """How many more parts the anchor search tries at each step."""
    bytes_outlast_sample = False
    """Whether `to_bytes` identifies an item in any sample, so that audits can share scores."""

    # Required

    @abstractmethod
    def hide(self, row: int, kept: Iterable[Mask]) -> Iterator[Item]:
        """Yield a copy of a row for each mask, with the parts that are False hidden."""

    @abstractmethod
    def to_columns(self, items: list[Item]) -> list[Column]:
        """Turn a batch of items into a column for each of `inputs`."""

    @abstractmethod
    def to_bytes(self, item: Item) -> bytes:
        """Return bytes that identify an item, so that the model scores it only once."""

    # Optional

    def disguise(self, row: int, held: Mask, rngs: Iterable[np.random.Generator]) -> Iterator[Item]:
        """Yield a copy of a row for each generator, with the parts not `held` changed at random.

        These copies test an anchor. By default, each such part is hidden half of the time.
        """
        return self.hide(row, (held | (rng.random(len(held)) < 0.5) for rng in rngs))

    def condition(self, row: int, part: int) -> Condition:
        """Return the condition that stands for a part in an anchor, as reports show it."""
        label = self._label(row, part)
        return Condition(feature=label.feature, op="==", value=label.condition)

    def rows_with(self, row: int, parts: PartsRule) -> Mask:
        """Return which rows have all these parts of `row`. By default, no other row has any."""
        if not parts:
            return np.ones(len(self.scores), bool)
        return np.asarray(np.arange(len(self.scores)) == row)

    def promising(self, effects: Mapping[int, float]) -> Sequence[int]:
        """Order parts for the anchor search: by default, by their effect on the row's score."""
        return sorted(effects, key=lambda part: -effects[part])

    def remove(self, features: Sequence[int]) -> Replacements:
        """Score the sample without these features: by default, with their parts hidden."""
        names = {self.features[feature] for feature in features}

        def kept(row: int) -> Mask:
            labels = (self._label(row, part) for part in range(self.parts(row)))
            return np.array([[names.isdisjoint(label.features) for label in labels]], bool)

        scores = np.vstack(self.keeping(map(kept, range(len(self.scores))), seed=0))
        yield 1.0, scores  # the only way to remove them, so it has all the weight

    # Derived from the above

    def score(self, items: Iterable[Item], cache: dict[bytes, Floats] | None = None) -> Floats:
        """Score items in batches of bounded size, skipping repeats and those in `cache`."""
        cache = {} if cache is None else cache
        keys: list[bytes] = []
        batch: dict[bytes, Item] = {}
        batch_bytes = 0

        def flush() -> None:
            inputs = dict(zip(self.inputs, self.to_columns(list(batch.values())), strict=True))
            if self.bytes_outlast_sample:
                scores = self.model.recall_or_score(list(batch), inputs)
            else:
                scores = self.model.score(inputs)
            cache.update(zip(batch, scores, strict=True))
            batch.clear()

        for item in items:
            content = self.to_bytes(item)
            key = hashlib.sha256(content).digest()[:KEY_BYTES]
            keys.append(key)
            if key not in cache and key not in batch:
                batch[key] = item
                batch_bytes += len(content)
                if batch_bytes > _BYTES_PER_BATCH or len(batch) == _ITEMS_PER_BATCH:
                    flush()
                    batch_bytes = 0
        if batch:
            flush()
        return np.array([cache[key] for key in keys]).reshape(len(keys), self.scores.shape[1])

    def keeping(self, masks: Iterable[Mask], seed: int) -> list[Floats]:
        """Score each of the first rows under each of its masks, in batches that span rows."""
        counts: list[int] = []

        def items() -> Iterator[Item]:
            for row, row_masks in enumerate(masks):
                counts.append(len(row_masks))
                yield from self.hide(row, row_masks)

        scores = self.score(items())  # also fills `counts`
        return np.split(scores, np.cumsum(counts, dtype=int))[:-1]  # the last split is empty

    def keeping_in(self, row: int, masks: Mask) -> Floats:
        return self.score(self.hide(row, masks))

    def neighbourhoods(
        self, rows: Sequence[int], samples: int, rng: np.random.Generator
    ) -> Iterator[Iterator[Neighbourhood]]:
        for row, row_rng in zip(rows, rng.spawn(len(rows)), strict=True):
            yield self._grow_neighbourhood(row, samples, row_rng)

    def neighbourhood_queries(self, rows: int, samples: int) -> int:
        # Repeats are scored once, and a row has only 2**parts distinct masks.
        return sum(min(samples, 1 << self.parts(row)) for row in range(rows))

    def rules(self, rows: Sequence[int]) -> list["LocalRules"]:
        return [LocalRules(self, row) for row in rows]

    def replacements(self, feature: int) -> Replacements:
        return self.remove([feature])

    def replacements_together(
        self, features: Sequence[int], rng: np.random.Generator
    ) -> Replacements:
        return self.remove(features)

    def edits(self, row: int, made: Sequence[Edit]) -> tuple[list[Edit], Floats]:
        """Return an edit that removes each remaining part, and the model's scores after each."""
        all_parts = np.arange(self.parts(row))
        remains = ~np.isin(all_parts, [edit.part for edit in made])
        edits = []
        for part in all_parts[remains][:_MAX_EDITS].tolist():
            name = self._label(row, part).condition
            change = Change(feature=name, before="present", after="removed")
            edits.append(Edit(part, change, size=1))
        masks = (remains & (all_parts != edit.part) for edit in edits)
        return edits, self.score(self.hide(row, masks))

    def _label(self, row: int, part: int) -> Weight:
        """Return a part's names, as a `Weight` whose value is unused."""
        return self.weight(row, part, 0)

    def _grow_neighbourhood(
        self, row: int, samples: int, rng: np.random.Generator
    ) -> Iterator[Neighbourhood]:
        """Yield a row's neighbourhood at each doubling of its size.

        As in the LIME paper, the number of hidden parts is uniform. Each mask is followed by its
        complement, which cancels much of the noise in the weights.
        """
        parts, cache = self.parts(row), dict[bytes, Floats]()
        kept, scores = np.zeros((0, parts), bool), self.scores[:0]
        doublings = max(0, int(np.log2(samples / max(_MIN_NEIGHBOURHOOD, 2 * parts))))
        for doublings_left in range(doublings, -1, -1):
            missing = (samples >> doublings_left) - len(kept)
            pairs = (missing + 1) // 2
            # One draw from each of `pairs` equal slices of 0 to 1 spreads the shares evenly.
            kept_shares = (np.arange(pairs) + rng.random(pairs)) / pairs
            masks = rng.random((pairs, parts), np.float32) < kept_shares[:, None]
            masks = np.stack([masks, ~masks], axis=1).reshape(2 * pairs, parts)[:missing]
            kept = np.vstack([kept, masks])
            scores = np.vstack([scores, self.score(self.hide(row, masks), cache)])
            yield Neighbourhood(kept.T, scores)


class LocalRules:
    """The `Rules` of one row, which hold some of its parts fixed while the rest are disguised."""

    is_local = True
    empty: PartsRule = ()

    def __init__(self, space: PartsSpace[Any], row: int) -> None:
        self._space, self._row = space, row
        self.rows = range(row, row + 1)
        self._cache: dict[bytes, Floats] = {}

    def promising(self, effects: Mapping[int, float], settings: AnchorSettings) -> Sequence[int]:
        return self._space.promising(effects)

    def proposals(
        self, parts: Sequence[Sequence[int]], settings: AnchorSettings, max_queries: int
    ) -> Iterable[Sequence[PartsRule]]:
        return []  # no guesses, so the search starts from the empty rule

    def extensions(self, rule: PartsRule, row: int, parts: Sequence[int]) -> Iterator[PartsRule]:
        unused = [part for part in parts if part not in rule][: self._space.parts_per_step]
        return (tuple(sorted((*rule, part))) for part in unused)

    def covered(self, rule: PartsRule) -> Mask:
        return self._space.rows_with(self._row, rule)

    def breadth(self, rule: PartsRule) -> float:
        """Rank shorter rules first, and break ties by coverage."""
        # Coverage scales the score by 2/3 to 1, so it never outweighs a condition, which halves it.
        return float(0.5 ** len(rule) * (2 + self.covered(rule).mean()) / 3)

    def conditions(self, rule: PartsRule) -> tuple[Condition, ...]:
        return tuple(self._space.condition(self._row, part) for part in rule)

    def sampler(self, rng: np.random.Generator, max_draws: int) -> RuleSampler[PartsRule]:
        space, row, seed = self._space, self._row, int(rng.integers(2**62))
        all_parts = np.arange(space.parts(row))

        def draw(rule: PartsRule, start: int, count: int) -> Iterator[Any]:
            # Draws of the same index share their random numbers, which sharpens comparisons.
            rngs = (np.random.default_rng([seed, index]) for index in range(start, start + count))
            return space.disguise(row, np.isin(all_parts, rule), rngs)

        def answers(rules: Sequence[PartsRule], starts: Ints, counts: Ints) -> Floats:
            items = chain.from_iterable(map(draw, rules, starts.tolist(), counts.tolist()))
            return space.model.task.decide(space.score(items, self._cache))

        return answers
