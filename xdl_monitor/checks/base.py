"""The interface of a check, and the outcome that it returns."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, TypeVar

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.context import Context
from xdl_monitor.config import Section, Settings
from xdl_monitor.modalities.base import Modality
from xdl_monitor.results import (
    About,
    Affected,
    Artefact,
    Condition,
    Evidence,
    Impact,
    Measure,
    Profile,
    Severity,
    Verdict,
)
from xdl_monitor.results.checks import NOT_APPLICABLE

OptionsT = TypeVar("OptionsT", bound=Section)


@dataclass(frozen=True)
class Flag:
    """A flagged measure, explained for someone who is no specialist. It becomes a finding.

    Attributes
    ----------
    measure
        The measure whose verdict is "flagged". Its subject and qualifier identify the finding
        from one audit to the next.
    severity
        "info", "warning" or "critical".
    summary
        What was found, in two to four sentences. The first is shown as the finding's title.
    advice
        What to do about it.
    about
        What the subject is, such as "model" or "attribute". Leave it out for a feature.
    related
        Other features that the finding is equally about.
    impact
        What the fault costs, if that was measured.
    conditions
        For a segment, what its rows meet.
    affected
        The subject's values that mark the rows at fault. Only built-in checks give it.

    Examples
    --------
    ```python
    Flag(measure, "warning", "The model is unsure.", "See whether the traffic changed.", "model")
    ```
    """

    measure: Measure
    severity: Severity
    summary: str
    advice: str
    about: About | None = None
    related: Sequence[str] = ()
    impact: Impact | None = None
    conditions: Sequence[Condition] = ()
    affected: Affected | None = None


@dataclass(frozen=True)
class Outcome:
    """What a check returns.

    Attributes
    ----------
    status
        "passed", "flagged" or "inconclusive", or "skipped" if the check lacks what it needs. The
        audit sets "failed" when a check raises an error.
    reason
        Why it has that status, in a sentence or two.
    measures
        The numbers behind the status. A measure that passes resolves the finding on its subject.
    flags
        A `Flag` for each finding to raise.
    evidence
        Tables, charts, texts and images for the report.
    exempt
        By a measure's name, the subjects that pass without being measured, such as features that
        the model does not use. Their findings are resolved too.
    artefacts
        The models that the check fitted, reused or was given.
    caveats
        What the check assumed or left out.
    profile
        This window's statistics, which `Context.baseline` gives to later audits.

    Examples
    --------
    >>> Outcome("skipped", "A regression has no probabilities.").flags
    ()
    """

    status: Verdict | Literal["skipped", "failed"]
    reason: str
    measures: Sequence[Measure] = ()
    flags: Sequence[Flag] = ()
    evidence: Sequence[Evidence] = ()
    exempt: Mapping[str, Sequence[str]] = field(default_factory=dict)
    artefacts: Sequence[Artefact] = ()
    caveats: Sequence[str] = ()
    profile: Profile = field(default_factory=dict)

    @staticmethod
    def not_applicable(what: str) -> "Outcome":
        """Skip a check that is not for this kind of model or data, so that no screen shows it.

        Examples
        --------
        >>> Outcome.not_applicable("regressions").reason
        'It does not apply to regressions.'
        """
        return Outcome("skipped", f"{NOT_APPLICABLE} {what}.")


class Check(ABC, Generic[OptionsT]):
    """One question about a model. A subclass sets the attributes below and implements `run`.

    Attributes
    ----------
    name
        Its name in the audit file and in results.
    question
        What it asks, in one sentence for a reader who is no specialist.
    glossary
        A short definition of each of its measures, which says whether high or low is bad.
    alarm_share
        Its share of `policy.false_alarm_rate`. The share is fixed, so turning one check on or off
        does not move another's verdicts.
    kinds
        The values of `traffic.kind` that it applies to. By default, all that give a class or value.
    reads_reliance
        Whether it needs each feature's reliance, which is then measured once for all the checks.
    reads_baseline
        Whether it calls `context.baseline`, for which earlier audits must be read.
    reads_rules
        Whether it needs `context.rules`, and so must wait for the anchors.
    Options
        The model of the audit file's `[checks.<name>]` table.
    """

    name: ClassVar[str]
    question: ClassVar[str]
    glossary: ClassVar[Mapping[str, str]]
    alarm_share: ClassVar[float]
    kinds: ClassVar[Collection[str] | None] = None
    reads_reliance: ClassVar[bool] = True
    reads_baseline: ClassVar[bool] = False
    reads_rules: ClassVar[bool] = False
    Options: type[OptionsT]

    def __init__(self, options: OptionsT) -> None:
        self.options = options

    def applies_to(self, modality: type[Modality]) -> bool:
        """Return whether the check runs on this kind of input."""
        return modality.has_outcomes if self.kinds is None else modality.name in self.kinds

    @property
    def spare_columns(self) -> Collection[str]:
        """The protected attributes that the check can test even if the traffic lacks them."""
        return ()

    def wants_larger_sample(self, settings: Settings) -> bool:
        """Return whether to load `Context.larger`, which takes another pass over the log.

        If there is one, `prepared` gets it in place of the traffic's sample.
        """
        return False

    def prepared(self, settings: Settings, traffic: Cohort) -> "Check[OptionsT]":
        """Return the check ready to run, with any files that its options name loaded.

        This is called before any work is done, so it is the place to raise `InputError` for
        options that do not suit the model or the traffic.
        """
        return self

    def for_the_record(self) -> dict[str, Any]:
        """Return the options to store with the result, as JSON.

        A check that reads files gives their hashes, under the key "files", and not their locations.
        """
        return self.options.model_dump(mode="json")

    @classmethod
    def from_the_record(
        cls, recorded: Mapping[str, Any], table: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Rebuild the `[checks.<name>]` table from the `recorded` options, for a rerun.

        File locations are not recorded, so they come from today's `table`.
        """
        return dict(recorded)

    @abstractmethod
    def run(self, context: Context) -> Outcome:
        """Answer the check's question. An error fails this check, and no other."""
