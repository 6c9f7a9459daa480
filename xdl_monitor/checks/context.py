"""What a check is given: the scored samples, their outcomes and the audit's settings."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from xdl_monitor.checks.baseline import Baseline
from xdl_monitor.checks.cohort import Cohort, Labelled
from xdl_monitor.config import Settings
from xdl_monitor.explainers.base import LocalModel
from xdl_monitor.modalities.base import Modality
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.modalities.registry import modality_class
from xdl_monitor.perturbation.space import Space
from xdl_monitor.results import Anchor, Profile
from xdl_monitor.results.history import AuditHistory
from xdl_monitor.results.wording import subject_label

NO_LABEL_COLUMN = "It needs true outcomes: set traffic.label."


@dataclass(frozen=True)
class Context:
    """All that a check is given. It reads no file and no store.

    Attributes
    ----------
    settings
        The audit file.
    traffic
        The sample of the window, scored by the model.
    plan
        The amounts of work in force.
    features
        The indices of the features to test: all of them, unless there are very many.
    alpha
        This check's share of the audit's false-alarm rate.
    labelled, why_unlabelled
        The rows with true outcomes or, where that is None, a sentence that says why.
    reference, labelled_reference
        The sample of the data from when the model was approved, if there is one, and its rows with
        true outcomes, if it has any.
    local_models
        The explanations of the traffic's first rows.
    history
        What earlier audits hand on.
    rules
        The anchors of the rule book, if the check sets `reads_rules`.
    larger
        A scored sample of up to four times as many of the window's rows, if a check wants one, the
        window has them, and queries are not rationed.
    """

    settings: Settings
    traffic: Cohort
    plan: WorkPlan
    features: Sequence[int]
    alpha: float
    labelled: Labelled | None = None
    why_unlabelled: str = NO_LABEL_COLUMN
    reference: Cohort | None = None
    labelled_reference: Labelled | None = None
    local_models: Sequence[LocalModel] = ()
    history: AuditHistory = field(default_factory=AuditHistory)
    rules: Sequence[Anchor] = ()
    larger: Cohort | None = None

    @property
    def modality(self) -> type[Modality]:
        """The kind of input, such as tables or images."""
        return modality_class(self.settings.traffic.kind)

    @property
    def space(self) -> Space:
        """The traffic's space: its inputs, scores and features."""
        return self.traffic.space

    def baseline(
        self,
        check_name: str,
        measure: Callable[[Cohort], Profile],
        *,
        with_outcomes: bool = False,
        max_windows: int | None = None,
    ) -> Baseline:
        """Return what a check's profile was when the model was approved, and in ordinary windows.

        `measure` is applied to the reference and to each of its windows. `with_outcomes` asks for
        the reference's sample of labelled rows. Whatever the whole reference's profile leaves out
        is taken from the model's early audits. With `max_windows`, only so many of the reference's
        windows are measured, evenly spaced.
        """
        reference = self.reference
        if with_outcomes:
            reference = self.labelled_reference.tested if self.labelled_reference else None
        whole = measure(reference) if reference else {}
        windows = []
        # Where queries are dear, the budget has none for measuring the reference twice. The windows
        # of texts and images borrow the whole's reliance, and an endpoint's table is not cut.
        borrows = self.modality.has_query_budget()
        if reference and whole and max_windows != 0 and (borrows or not self.settings.model.url):
            parts = reference.windows(self.settings.traffic.window, spares_queries=borrows)
            step = math.ceil(len(parts) / max_windows) if parts and max_windows else 1
            windows = [measure(part) for part in parts[::step]]
        since = self.settings.reference.since
        sha256 = self.space.model.identity.sha256
        return Baseline(
            check_name, whole, windows, self.history, sha256, str(since) if since else None
        )

    def name(self, feature: int) -> str:
        """Return the name of the feature at this index."""
        return self.space.features[feature]

    def subject_label(self, subject: str, *, starts: bool = False) -> str:
        """Return a feature's name as a sentence uses it, capitalised if it `starts` one."""
        is_known = subject in self.space.features
        about = self.space.about(self.space.features.index(subject)) if is_known else "feature"
        return subject_label(subject, about, starts=starts)

    def other_than(self, features: Collection[int]) -> list[str]:
        """Return the names of the features to test, except for these."""
        return [self.name(feature) for feature in self.features if feature not in features]
