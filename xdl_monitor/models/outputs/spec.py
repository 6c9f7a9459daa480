"""A model's raw output, and the spec by which it becomes scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.errors import InputError
from xdl_monitor.models.outputs.label_codes import (
    as_numbers,
    distinct_labels,
    holds_numbers,
    one_hot,
)
from xdl_monitor.models.outputs.task import Task
from xdl_monitor.results.wording import class_label

OutputKind = Literal["probabilities", "logits", "scores", "labels", "value"]

_NOT_A_MATRIX = (
    "The model outputs a grid of numbers for each row. An audit needs one list of them: a score "
    "for each class, or a number for each target."
)


@dataclass(frozen=True)
class RawOutput:
    """A model's uninterpreted output for some rows, with any hints on how to read it.

    A back end that has only labels returns them from `predict` as they are, and builds this with
    `RawOutput.of`.

    Attributes
    ----------
    values
        The numbers, or the codes of the labels, with a row for each input.
    labels
        The class that the model itself chose for each row, if it outputs that beside its scores.
    classes, likely_kind
        What the model's file says or suggests.
    targets
        The names of the columns, if each is known to be a label or value of its own.
    target
        The name of this output, if the back end picked it from several by `model.output_name`.
    column_names
        The names of the columns, if they may be either classes or targets.
    coded_labels
        The labels whose codes are among the `values`.
    """

    values: Floats
    labels: tuple[str, ...] | None = None
    classes: tuple[str, ...] | None = None
    likely_kind: OutputKind | None = None
    targets: tuple[str, ...] = ()
    target: str | None = None
    column_names: tuple[str, ...] = ()
    coded_labels: frozenset[str] = frozenset()

    @staticmethod
    def of(
        output: NDArray[Any],
        *,
        classes: tuple[str, ...] | None = None,
        likely_kind: OutputKind | None = None,
        targets: tuple[str, ...] = (),
        target: str | None = None,
    ) -> "RawOutput":
        """Wrap what `Backend.predict` returned: numbers, or labels of any type.

        Text and booleans are known to be labels. For whole numbers, pass `likely_kind="labels"`
        if they surely are. `classes` may be left out, and are then learned from the answers.
        """
        raw = RawOutput(as_numbers(output), None, classes, likely_kind, targets, target)
        if holds_numbers(output):
            return raw
        return replace(raw, likely_kind="labels", coded_labels=distinct_labels(output))

    @staticmethod
    def concatenate(parts: Sequence["RawOutput"]) -> "RawOutput":
        """Concatenate the outputs of several batches."""
        if not parts:
            return RawOutput(np.zeros((0, 0)))
        values = np.concatenate([part.values for part in parts]).astype(float)
        labels = tuple(label for part in parts for label in part.labels or ())
        coded = frozenset[str]().union(*(part.coded_labels for part in parts))
        labels = labels if len(labels) == len(values) else ()  # some batches may give none
        return replace(parts[0], values=values, labels=labels or None, coded_labels=coded)

    def take(self, rows: Mask) -> "RawOutput":
        labels = self.labels and tuple(compress(self.labels, rows))
        return replace(self, values=self.values[rows], labels=labels)


@dataclass(frozen=True)
class OutputSpec:
    """How to turn a model's raw output into scores and decisions.

    `classes` are the names to show, and `own_classes` the names in the model's file. `is_negated`
    means that the smallest raw score wins. `column` is where the output holds the `target`.
    `outcome` names what is predicted. `spellings` pairs numbered classes with the outcomes' words.
    """

    kind: OutputKind
    task: Task
    classes: tuple[str, ...] = ()
    own_classes: tuple[str, ...] = ()
    is_negated: bool = False
    warnings: tuple[str, ...] = ()
    target: str | None = None
    column: int | None = None
    outcome: str | None = None
    spellings: tuple[tuple[str, str], ...] = ()

    def class_label(self, name: str) -> str:
        """Name a class for use in a sentence, such as "default = 1" or “spam”."""
        if name not in self.classes:
            return name
        return class_label(dict(self.spellings).get(name, name), self.outcome)

    def prediction_label(self, prediction: str | float) -> str:
        """Name a predicted class for a sentence, or else the outcome that a value is of."""
        return self.class_label(prediction) if isinstance(prediction, str) else self.outcome or ""

    @property
    def has_only_labels(self) -> bool:
        """Whether the model gives no scores, so that those here are 1 for its label and else 0."""
        return self.kind == "labels"

    def scores(self, output: NDArray[Any]) -> Floats:
        """Convert raw output to a probability for each class, or leave a value as it is."""
        raw = as_numbers(output if self.column is None else output[:, [self.column]])
        raw = np.asarray(-raw if self.is_negated else raw, np.float64)
        if self.kind == "value":
            return raw
        if self.kind == "labels":
            return one_hot(raw, self.own_classes)
        if self.kind == "probabilities":
            return np.clip(np.hstack([1 - raw, raw]) if raw.shape[1] == 1 else raw, 0, 1)
        logits = np.hstack([np.zeros_like(raw), raw]) if raw.shape[1] == 1 else raw
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def by_row(output: NDArray[Any], rows: int) -> NDArray[Any]:
    """Reshape an output so that its first axis is the rows, as not all exporters make it."""
    if output.ndim > 1 and len(output) == rows:
        return output
    sizes = [size for size in output.shape if size != 1]
    if rows > 1 and len(sizes) > 1 and sizes[0] != rows:
        raise InputError(_NOT_A_MATRIX)
    return output.reshape(rows, *sizes[rows > 1 :]) if len(sizes) > 1 else output.reshape(rows, -1)


def as_matrix(output: NDArray[Any]) -> NDArray[Any]:
    """Flatten an output to a matrix, or raise if a row has more than one list of numbers."""
    if sum(size > 1 for size in output.shape[1:]) > 1:
        raise InputError(_NOT_A_MATRIX)
    return output.reshape(len(output), -1)
