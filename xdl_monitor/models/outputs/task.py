"""How a model's scores become decisions: all that explainers and checks know of its task."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from xdl_monitor.data.sample import Floats, Ints, Mask

# Probabilities come in single precision, whose log-odds are noise beyond this.
_SMALLEST_PROBABILITY = 1e-6
ANOTHER_CLASS = "another class"
MANY_CLASSES = 16
"""With more classes than this, some steps give up a little precision to save time or memory."""
_BAND_SPREADS = 0.5
_CHANGE_SPREADS = 0.05


class Task(Protocol):
    """What classification and regression have in common.

    Scores have a row for each input, and a column for each class or for the one value. An answer is
    a class's index, or the value.
    """

    def decide(self, scores: Floats) -> Floats:
        """Return each row's answer."""

    def differ(self, answers: Floats, others: Floats) -> Mask:
        """Mark the rows where two answers count as different decisions."""

    def margins(self, scores: Floats) -> Floats:
        """Convert scores to margins: a scale on which effects add up."""

    def from_margins(self, margins: Floats) -> Floats:
        """Convert margins back to scores."""

    def lead(self, scores: Floats, answers: Floats) -> Floats:
        """Return the margin by which the scores give these answers. If negative, they do not."""

    def explained_column(self, answer: float) -> int:
        """Return the column of the scores that an explanation of this answer is about."""

    def band(self, answer: float) -> tuple[float, float]:
        """Return the least and the greatest answer that an anchor counts as this one."""

    def prediction(self, answer: float) -> str | float:
        """Return the answer as users see it: the class's name, or the value."""

    def groups(self, answers: Floats) -> Ints:
        """Bucket the answers: by class, or by whether the value is above the median."""

    @property
    def group_names(self) -> tuple[str, ...]: ...


@dataclass(frozen=True)
class Classification:
    """Picks the likeliest class, unless `threshold` sets a cut-off for the second one."""

    classes: tuple[str, ...]
    threshold: float | None = None

    def decide(self, scores: Floats) -> Floats:
        if self.threshold is None:
            return np.asarray(scores.argmax(axis=1), float)
        return (scores[:, 1].astype(np.float32) >= np.float32(self.threshold)).astype(float)

    def differ(self, answers: Floats, others: Floats) -> Mask:
        return np.asarray(answers != others)

    def margins(self, scores: Floats) -> Floats:
        """Return centred log-probabilities, so two columns differ by their classes' log-odds."""
        logs = np.maximum(scores, _SMALLEST_PROBABILITY, dtype=float)
        np.log(logs, out=logs)
        logs -= logs.mean(axis=1, keepdims=True)
        return np.asarray(logs)

    def from_margins(self, margins: Floats) -> Floats:
        odds = np.exp(margins - margins.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def lead(self, scores: Floats, answers: Floats) -> Floats:
        thresholds = [1 - self.threshold, self.threshold] if self.threshold else 1
        logs = np.log(np.maximum(scores, _SMALLEST_PROBABILITY) / thresholds)
        is_answer = np.arange(scores.shape[1]) == answers[:, None]
        return np.asarray(logs[is_answer] - np.where(is_answer, -np.inf, logs).max(axis=1))

    def explained_column(self, answer: float) -> int:
        return int(answer)

    def band(self, answer: float) -> tuple[float, float]:
        return answer, answer

    def prediction(self, answer: float) -> str:
        return self.classes[int(answer)]

    def groups(self, answers: Floats) -> Ints:
        return answers.astype(int)

    @property
    def group_names(self) -> tuple[str, ...]:
        return self.classes


class Labelling(Classification):
    """Gives a label and no scores. A row scores 1 for its label, and 0 for the other classes.

    A perturbed row may get a label that no real row got. It scores 0 for every class, and its
    answer is the index after the last.
    """

    def decide(self, scores: Floats) -> Floats:
        return np.where(scores.any(axis=1), scores.argmax(axis=1), len(self.classes)).astype(float)

    def lead(self, scores: Floats, answers: Floats) -> Floats:
        return np.where(self.decide(scores) == answers, 1.0, -1.0)

    def prediction(self, answer: float) -> str:
        return (*self.classes, ANOTHER_CLASS)[int(answer)]


@dataclass(frozen=True)
class Regression:
    """Predicts a value.

    Two values are different decisions if they are more than `least_change` apart. An anchor holds
    while the value stays within `half_band`.
    """

    half_band: float
    least_change: float
    median: float
    group_names = ("a lower value", "a higher value")

    @classmethod
    def of(cls, values: Floats, half_band: float | None) -> Self:
        """Scale `least_change`, and any unset `half_band`, to the spread of these values."""
        spread = max(float(values.std()), 1e-4 * float(np.abs(values).max()), 1e-30)
        return cls(
            half_band or _BAND_SPREADS * spread, _CHANGE_SPREADS * spread, float(np.median(values))
        )

    def decide(self, scores: Floats) -> Floats:
        return scores[:, 0]

    def differ(self, answers: Floats, others: Floats) -> Mask:
        return np.asarray(np.abs(answers - others) > self.least_change)

    def margins(self, scores: Floats) -> Floats:
        return scores

    def from_margins(self, margins: Floats) -> Floats:
        return margins

    def lead(self, scores: Floats, answers: Floats) -> Floats:
        return np.asarray(self.half_band - np.abs(scores[:, 0] - answers))

    def explained_column(self, answer: float) -> int:
        return 0

    def band(self, answer: float) -> tuple[float, float]:
        return answer - self.half_band, answer + self.half_band

    def prediction(self, answer: float) -> float:
        return float(answer)

    def groups(self, answers: Floats) -> Ints:
        return (answers > self.median).astype(int)
