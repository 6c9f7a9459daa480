"""Records of what checks return. The store and the reports know a check only by these."""

import re
from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import Field

from xdl_monitor.errors import InputError, suggestion
from xdl_monitor.results.evidence import Evidence
from xdl_monitor.results.explanations import Condition
from xdl_monitor.results.impact import Impact
from xdl_monitor.results.profile import Profile
from xdl_monitor.results.record import Interval, Record

Verdict = Literal["passed", "flagged", "inconclusive"]
Severity = Literal["info", "warning", "critical"]
About = Literal[
    "feature",
    "word",
    "concept",
    "pattern",
    "region",
    "appearance",
    "mark",
    "attribute",
    "segment",
    "model",
    "input",
]
VOCABULARY: tuple[About, ...] = ("word", "concept")
"""The sorts of feature that texts have by the hundred, so that only some are tested or listed."""
Region = tuple[float, float, float, float]
"""A box in an image: its top, left, bottom and right, as fractions of the image's size."""

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""The severities, from the mildest to the worst."""

NOT_APPLICABLE = "It does not apply to"
"""How the reason begins when a check is for another kind of model or data."""
NOTHING_TESTED = "Nothing was tested: "
"""How the reason begins when a check passes only because it had nothing to test."""


class Measure(Record):
    """A number that was measured about one subject, such as a feature, and its verdict.

    Attributes
    ----------
    name
        What was measured, such as "support". The check's glossary defines it.
    subject
        What it was measured on: a feature, a word, a protected attribute or "model".
    qualifier
        Tells apart measures of the same name and subject, such as one for each class.
    value
        The estimate, or None if there is none.
    interval
        The estimate's confidence interval. An unbounded end is None.
    threshold
        The limit that the verdict compares the interval with.
    verdict
        "passed", "flagged" or "inconclusive". A measure without one is only for information.

    Examples
    --------
    >>> measure = Measure(name="support", subject="age", value=0.12, interval=(0.09, 0.15))
    >>> measure.verdict is None
    True
    """

    name: str
    subject: str
    qualifier: str | None = None
    value: float | None
    interval: Interval | None = None
    threshold: float | None = None
    verdict: Verdict | None = None


class Artefact(Record):
    """A helper model or other object that a check used, such as an oracle.

    Attributes
    ----------
    role, subject
        What it is, and the attribute or feature that it is for.
    origin
        "fitted" to this audit's rows, "reused" from an earlier audit, or "supplied" by the user.
    sha256
        The hash of its content.
    key
        What a later audit looks it up by, if it can be reused.
    content
        The object, serialised. It is left out of the JSON, and stored as a blob under its hash.
    """

    role: str
    subject: str
    origin: Literal["fitted", "reused", "supplied"]
    sha256: str
    key: str | None = None
    content: str | None = Field(None, exclude=True, repr=False)


class CheckResult(Record):
    """The result of one check.

    Attributes
    ----------
    name, question
        The check's name, and the question that it answers.
    status, reason
        Its verdict, or "skipped" or "failed", and why in words.
    measures, glossary
        What it measured, and a definition for each measure's name.
    exempt
        For a measure's name, the subjects that pass without being measured, such as features that
        the model does not rely on.
    evidence, artefacts
        Tables, charts and examples for people to look at, and the helper models that it used.
    caveats
        What it assumed or left out.
    profile
        The statistics that later audits compare with, as a value and a standard error for each
        subject and name. The names are the check's own, and may change between versions.
    """

    name: str
    question: str
    status: Verdict | Literal["skipped", "failed"]
    reason: str
    measures: tuple[Measure, ...] = ()
    exempt: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    glossary: dict[str, str] = Field(default_factory=dict)
    evidence: tuple[Evidence, ...] = ()
    artefacts: tuple[Artefact, ...] = ()
    caveats: tuple[str, ...] = ()
    profile: Profile = Field(default_factory=dict)

    @property
    def is_applicable(self) -> bool:
        """False for a check of another kind of model or data, which no setting could make run.

        A check that only lacks something, such as outcomes, is applicable and "skipped".
        """
        return not self.reason.startswith(NOT_APPLICABLE)

    @property
    def is_untested(self) -> bool:
        """Whether it passed only for want of anything to test. No tally counts such a pass."""
        return self.status == "passed" and self.reason.startswith(NOTHING_TESTED)


class Summary(Record):
    """A view of the whole model that judges nothing, such as its prototypes.

    `title` is its heading, and `lead` says how to read it. The other fields are as in
    `CheckResult`.
    """

    name: str
    title: str
    lead: str
    measures: tuple[Measure, ...] = ()
    glossary: dict[str, str] = Field(default_factory=dict)
    evidence: tuple[Evidence, ...] = ()


class Affected(Record):
    """The values of a finding's subject by which its rows can be told, without naming any row.

    Attributes
    ----------
    values
        Common values, or the names of groups. None is a missing value.
    ranges
        Open intervals of numbers. One without ends takes in every value, text too.
    sound
        Values that do not count, even in one of the `ranges`.
    """

    values: tuple[float | str | None, ...] = ()
    ranges: tuple[Interval, ...] = ()
    sound: tuple[float | str, ...] = ()


class Finding(Record):
    """A problem that a check flagged, with its figures and what to do about it.

    Attributes
    ----------
    id
        The same in every audit that finds the same problem, so that it can be tracked.
    kind
        The name of the check that flagged it.
    subject, about
        What it is about, such as a column's name, and what sort of thing that is.
    qualifier
        Tells apart findings of the same kind and subject.
    related
        Other features that it is equally about, such as the column that the subject is swapped
        with.
    region
        For a part of an image, its top, left, bottom and right as fractions of the image's size.
    conditions
        For a segment, what its rows meet, as in an anchor.
    affected
        For a broken input its broken values or their sign, and for a disparity the groups that
        are worse off.
    severity, impact
        "info", "warning" or "critical", and what the finding costs, if that was measured.
    measure, estimate, interval, threshold
        The name, value, confidence interval and threshold of the `Measure` that was flagged.
    summary, advice
        What is wrong and what to do, for someone who is no specialist. The summary's first sentence
        is its `title`, and the rest is its `body`.
    effects
        The findings that this one explains, such as the drop in performance that a broken column
        causes. They have no effects of their own, and none is more severe than this one.
    """

    id: str
    kind: str
    subject: str
    about: About = "feature"
    qualifier: str | None
    related: tuple[str, ...] = ()
    region: Region | None = None
    conditions: tuple[Condition, ...] = ()
    affected: Affected | None = None
    severity: Severity
    impact: Impact | None = None
    measure: str
    estimate: float | None
    interval: Interval | None
    threshold: float | None
    summary: str
    advice: str
    effects: tuple["Finding", ...] = ()

    @property
    def subjects(self) -> tuple[str, ...]:
        """The subject, and the related features."""
        return self.subject, *self.related

    @property
    def shown_subject(self) -> str:
        """The subject or, for a segment, its conditions, which may have outgrown its first name."""
        return " and ".join(Condition.phrases(self.conditions)) or self.subject

    @property
    def title(self) -> str:
        """The summary's first sentence, which says what happened."""
        masked = self.summary
        for name in self.subjects:  # a full stop in a column's name ends no sentence
            masked = masked.replace(name, "x" * len(name))
        end = re.search(r"[.?] ", masked)
        return self.summary[: end.start() + 1] if end else self.summary

    @property
    def body(self) -> str:
        """The summary after its title: how much it matters, and how sure that is."""
        return self.summary.removeprefix(self.title).lstrip()

    def is_at_least(self, severity: Severity) -> bool:
        """Return whether the finding has this severity or a worse one."""
        if severity not in SEVERITIES:
            hint = suggestion(str(severity), SEVERITIES)
            raise InputError(f"{severity!r} is not a severity. {hint}")
        return not is_worse(severity, self.severity)


def with_effects(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings, each followed by its effects."""
    return [part for finding in findings for part in (finding, *finding.effects)]


def is_worse(severity: Severity, than: Severity) -> bool:
    return SEVERITIES.index(severity) > SEVERITIES.index(than)
