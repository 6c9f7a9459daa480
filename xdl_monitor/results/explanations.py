"""Records of what the model relies on: explanations, importance, anchors and the rule book."""

from collections.abc import Sequence
from typing import Literal

from xdl_monitor.results import wording
from xdl_monitor.results.record import Record

POOR_FIT = 0.3
SHORT_RULE = 6
"""The most conditions of a rule that is worth reading."""
PRESENT, ABSENT = "(present)", "(absent)"
"""The values by which a segment's condition says whether a row has a word or a mark."""
_MAX_VALUE_LENGTH = 60


class Condition(Record):
    """One test in a rule, such as `age > 30`, in the traffic's own columns and units.

    `op` compares `feature` with `value`. A missing value meets only "missing". Four operators are
    not comparisons: a text "contains" a word; a table's free-text column, or one side of a pair of
    texts, "has_word" or "lacks_word"; and an image "keeps" the superpixel numbered `value`, in the
    region `feature`.
    """

    feature: str
    op: Literal[
        "==", "in", "not in", "<=", ">", "missing", "contains", "keeps", "has_word", "lacks_word"
    ]
    value: int | float | str | tuple[str, ...] | None = None

    def __str__(self) -> str:
        if self.op == "missing":
            return f"{self.feature} is missing"
        if self.value in (PRESENT, ABSENT):
            return f"{self.feature} is {'present' if self.value == PRESENT else 'absent'}"
        if isinstance(self.value, tuple):
            if self.op == "not in" and not self.value:
                return f"{self.feature} is not missing"
            if self.op == "not in" and len(self.value) == 1:
                return f"{self.feature} is not {self.value[0]}"
            return f"{self.feature} {self.op} ({', '.join(self.value)})"
        if self.op in ("has_word", "lacks_word"):
            return f"{self.feature} {self.op.removesuffix('_word')} “{self.value}”"
        value = wording.cell(self.value)
        if len(value) > _MAX_VALUE_LENGTH:
            value = value[:_MAX_VALUE_LENGTH] + "…"
        return f"{self.feature} {'=' if self.op == '==' else self.op} {value}"

    @staticmethod
    def phrases(conditions: Sequence["Condition"]) -> list[str]:
        """Put the conditions into words, joining a feature's two limits as `1 < x <= 2`."""
        if conditions and conditions[0].op == "contains":
            return [f"the text contains {wording.series(f'“{c.value}”' for c in conditions)}"]
        if conditions and conditions[0].op == "keeps":
            return [_what_an_image_keeps([condition.feature for condition in conditions])]
        lower_limits = {c.feature: wording.cell(c.value) for c in conditions if c.op == ">"}
        has_upper_limit = {c.feature for c in conditions if c.op == "<="}
        phrases = []
        for condition in conditions:
            if condition.op == "<=" and condition.feature in lower_limits:
                phrases.append(f"{lower_limits[condition.feature]} < {condition}")
            elif condition.op != ">" or condition.feature not in has_upper_limit:
                phrases.append(str(condition))
        return phrases


def _what_an_image_keeps(features: Sequence[str]) -> str:
    """Name the marks, and count the patches. `features` has each one's name or region."""
    kept = [f"the {name}" for name in dict.fromkeys(features) if wording.is_mark(name)]
    if regions := [name for name in features if not wording.is_mark(name)]:
        places = list(dict.fromkeys(regions))
        where = f", in the {wording.series(places)}" if len(places) <= 2 else ""
        kept.append(f"{len(regions)} of its patches{where}")
    return f"the image keeps {wording.series(kept)}"


class Weight(Record):
    """One term of an explanation.

    `weight` is how much higher the predicted class's probability is, on average over perturbed
    rows, where `condition` holds. It is not this row's own share of its score, which is a
    `Contribution`. A patch of an image counts towards two features: its region, which is
    `feature`, and its `appearance`. So does a word, whose `appearance` is its concept, if any.
    """

    feature: str
    appearance: str | None = None
    condition: str
    weight: float

    @property
    def features(self) -> tuple[str, ...]:
        return (self.feature, self.appearance) if self.appearance else (self.feature,)

    @property
    def concept(self) -> str | None:
        """The concept of a word that has one, such as "words like blue, purple and red"."""
        is_concept = (self.appearance or "").startswith(wording.CONCEPT_OPENING)
        return self.appearance if is_concept else None


class Explanation(Record):
    """Why the model made one prediction, as a weight for each of the main features.

    Only LIME fits a linear model, so other explainers leave `fit`, `local_error` and
    `effective_samples` as None.

    Attributes
    ----------
    row, prediction
        The row's id, and the model's prediction for it.
    score
        What the weights explain: the predicted class's probability, or a regression's value.
    fit
        The kernel-weighted R² of the linear model. At 1 it reproduces the model around the row, and
        at 0 it says nothing.
    local_error
        The linear model's value at the row itself, minus `score`.
    effective_samples
        The number of equally weighted queries that the kernel's weights amount to. Under about a
        hundred, the weights are noise however good the fit looks.
    weights
        The terms, largest first.
    """

    row: str
    prediction: str | float
    score: float
    fit: float | None = None
    local_error: float | None = None
    effective_samples: float | None = None
    weights: tuple[Weight, ...]

    @property
    def is_poor(self) -> bool:
        """Whether the linear model fits too badly for its weights to be trusted."""
        return self.fit is not None and self.fit < POOR_FIT


class Importance(Record):
    """A feature's global importance, as in SP-LIME: the square root of its mean absolute weight.

    The paper sums over rows. The mean gives the same ranking, and stays comparable between audits
    that explain different numbers of rows. 0 means that no explanation uses the feature.
    """

    feature: str
    importance: float


class WeekImportance(Record):
    """Importance over all the `rows` that a week's `audits` of one model explained.

    It has the top features that at least three of those rows share.
    """

    audits: int
    rows: int
    importance: tuple[Importance, ...]


class Anchor(Record):
    """A rule under which the model almost always predicts what it did for one row.

    Attributes
    ----------
    row, prediction
        The row's id, and the model's prediction for it.
    band
        For a regression, the range of values that count as the same prediction.
    outcome
        How the search ended. "rule" and "empty" (no condition is needed) are certified. With
        "not_reached", the conditions are the most precise rule found, which is not an anchor. With
        "budget", the search ran out of queries. With "not_covered", no rule of a table's rule book
        describes the row, and it had no search of its own because `anchors.rows` is unset.
    summary, conditions
        The outcome in words, and the rule's conditions.
    precision, precision_lower
        The share of perturbed rows meeting the rule that get this prediction, and its lower
        confidence bound. They are measured on draws that played no part in the search.
    coverage, traffic_precision
        The share of sampled rows that meet the rule, and the share of those with this prediction.
    accuracy, accuracy_interval, labelled_rows
        For a table's rule in the rule book: of the `labelled_rows` that meet it and have an
        outcome, the share whose outcome is this prediction, or lies in its band.
    """

    row: str
    prediction: str | float
    band: tuple[float, float] | None = None
    outcome: Literal["rule", "empty", "not_reached", "budget", "not_covered"]
    summary: str
    conditions: tuple[Condition, ...] = ()
    precision: float | None = None
    precision_lower: float | None = None
    traffic_precision: float | None = None
    coverage: float | None = None
    accuracy: float | None = None
    accuracy_interval: tuple[float, float] | None = None
    labelled_rows: int | None = None

    @property
    def is_certified(self) -> bool:
        return self.outcome in ("rule", "empty")

    @property
    def length(self) -> int:
        """The number of conditions to read. A range is one, and so are an image's patches."""
        is_of_words = any(condition.op == "contains" for condition in self.conditions)
        return len(self.conditions if is_of_words else Condition.phrases(self.conditions))

    @property
    def is_short(self) -> bool:
        return self.length <= SHORT_RULE


class RuleBook(Record):
    """A few short anchors that together describe as much traffic as they can.

    `rows` has the ids of the anchors' rows. `coverage` is the share of sampled rows that meet at
    least one of the anchors, and `cumulative_coverage` is that share after each anchor in turn.
    """

    rows: tuple[str, ...] = ()
    coverage: float = 0.0
    cumulative_coverage: tuple[float, ...] = ()
