"""The rows of a cohort whose true outcomes are known."""

from functools import cached_property

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.results.wording import count


class KnownOutcomes:
    """The rows that have an outcome. `is_known` marks them, and other arrays hold only them."""

    def __init__(self, cohort: Cohort) -> None:
        self.cohort, self.is_known = cohort, ~np.isnan(cohort.outcomes)
        self.outcomes, self.weights = cohort.outcomes[self.is_known], cohort.weights[self.is_known]
        self.classes = cohort.space.model.output_spec.classes

    @cached_property
    def scores(self) -> Floats:
        return self.cohort.space.scores[self.is_known]

    @cached_property
    def observed(self) -> Floats:
        """The outcomes in the shape of the scores."""
        return self.as_columns(self.outcomes)

    @cached_property
    def is_event(self) -> Mask:
        """Marks the rows that do not have the commonest outcome."""
        values, counts = np.unique(self.outcomes, return_counts=True)
        return self.outcomes != values[counts.argmax()] if len(values) else np.zeros(0, bool)

    @cached_property
    def events(self) -> int:
        """The number of independent rows that do not have the commonest outcome."""
        return len(np.unique(self.cohort.clusters[self.is_known][self.is_event]))

    def class_label(self, index: int) -> str:
        """Name a class for use in a sentence."""
        return self.cohort.space.model.output_spec.class_label(self.classes[index])

    def describe_too_few(self, needed: int) -> str:
        """Say how few `events` there are, how many it takes, and how to get them."""
        outcome = "a known outcome"
        if self.classes and len(self.outcomes) and not self.is_event.all():
            usual = self.outcomes[~self.is_event][0]
            if len(self.classes) == 2 and usual in (0, 1):
                outcome = f"the outcome {self.class_label(1 - int(usual))}"
            elif usual < len(self.classes):
                outcome = f"an outcome other than {self.class_label(int(usual))}"
        elif 2 * self.is_event.sum() < len(self.outcomes):
            outcome = "an outcome other than the usual value"
        rows = "independent row" if self.events < self.is_event.sum() else "row"
        return (
            f"The sample has {count(self.events, rows)} with {outcome}, and it takes about "
            f"{needed:,} to tell. Wait for more outcomes, or audit a longer window."
        )

    def as_columns(self, answers: Floats) -> Floats:
        """Return classes as a column of 0 and 1 for each, or values as a single column."""
        column = answers[:, None]
        return (column == np.arange(len(self.classes))).astype(float) if self.classes else column

    def error(self, influence: Floats) -> float:
        """Return an estimate's standard error, given the influence of each of these rows."""
        on_all_rows = np.zeros(len(self.is_known))
        on_all_rows[self.is_known] = influence
        return self.cohort.error(on_all_rows)
