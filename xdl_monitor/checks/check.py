"""What a check is given, and what it hands back."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, TypeVar

from xdl_monitor.config import Section, Settings
from xdl_monitor.explainers.reliance import Reliance
from xdl_monitor.results import Evidence, Floats, Measure, Sample, Severity, Verdict
from xdl_monitor.spaces.space import Space

OptionsT = TypeVar("OptionsT", bound=Section)

_CRITICAL_SHARE = 0.05


@dataclass(frozen=True)
class Context:
    """`outcomes` has each sampled row's true answer, or NaN where it is not known.

    `alpha` is this check's share of the audit's false-alarm rate.
    """

    settings: Settings
    sample: Sample
    outcomes: Floats
    space: Space
    reliance: Reliance
    alpha: float


@dataclass(frozen=True)
class Flag:
    """A flagged measure, with what it means and what to do, for someone who is no specialist."""

    measure: Measure
    severity: Severity
    summary: str
    advice: str


@dataclass(frozen=True)
class Outcome:
    status: Verdict | Literal["skipped", "failed"]
    reason: str
    measures: Sequence[Measure] = ()
    flags: Sequence[Flag] = ()
    evidence: Sequence[Evidence] = ()


class Check(ABC, Generic[OptionsT]):
    """`Options` is the audit file's `[checks.<name>]` table.

    `glossary` defines each measure in a sentence. `alarm_share` is fixed, so that turning one check
    off does not move another's verdicts.
    """

    name: ClassVar[str]
    question: ClassVar[str]
    glossary: ClassVar[Mapping[str, str]]
    alarm_share: ClassVar[float]
    Options: type[OptionsT]

    def __init__(self, options: OptionsT) -> None:
        self.options = options

    @abstractmethod
    def run(self, context: Context) -> Outcome: ...


def status_of(verdicts: Sequence[Verdict | None]) -> Verdict:
    """Flagged if any subject is; inconclusive if there were subjects and none was settled."""
    if "flagged" in verdicts:
        return "flagged"
    return "inconclusive" if verdicts and "passed" not in verdicts else "passed"


def severity_of(share_of_decisions: float) -> Severity:
    return "critical" if share_of_decisions >= _CRITICAL_SHARE else "warning"
