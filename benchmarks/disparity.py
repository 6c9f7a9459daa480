"""Measures the disparity check's findings about errors, and its pages after an acceptance.

    python -m benchmarks.disparity

A linear model that does not take the attribute scores each table's held-out rows once. Windows are
drawn from those rows with replacement, so they differ by sampling alone.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from benchmarks.real.models import Fitted, fit
from benchmarks.real.tables import TABLES, split
from xdl_monitor import assess
from xdl_monitor.results import Acceptance, AuditResult, Window
from xdl_monitor.seeds import stream
from xdl_monitor.store import decisions, lifecycle
from xdl_monitor.store.finding_state import FindingState

PAIRS = [
    ("adult", "sex"),
    ("adult", "race"),
    ("wa_churn", "senior_citizen"),
    ("NMES1988", "gender"),
    ("CPS1988", "ethnicity"),
    ("TV16", "racef"),
    ("HI", "hispanic"),
    ("gss_wages", "gender"),
]
ROWS, SHUFFLED, PLANTED, ORDINARY_WEEKS, WORSE_WEEKS = 3000, 20, 8, 13, 3
SPOILT_SHARE, VALUE_SHIFT = 0.2, 0.3
START = datetime(2026, 1, 1, tzinfo=UTC)
NOW = START + timedelta(days=365)


@dataclass
class Case:
    """A table's held-out rows: each one's group, outcome and the model's answer."""

    rows: pd.DataFrame
    classes: list[str] | None
    rng: np.random.Generator

    @classmethod
    def of(cls, table: str, attribute: str) -> "Case":
        train, *held_out = split(table)
        model, rows = Fitted(fit("linear", train.drop(columns=attribute), 0)), pd.concat(held_out)
        scores = model.scores(rows)
        answers = scores.argmax(axis=1) if model.classes else scores[:, 0]
        kept = {"answer": answers, "group": rows[attribute].array, "label": rows.label.array}
        return cls(pd.DataFrame(kept), model.classes, stream(0, "disparity", table, attribute))

    def window(self, *, shuffled: bool = False) -> pd.DataFrame:
        rows = self.rows.sample(ROWS, replace=True, random_state=self.rng, ignore_index=True)
        return rows.assign(group=self.rng.permutation(rows.group)) if shuffled else rows

    def spoilt(self, rows: pd.DataFrame, times: int = 1) -> pd.DataFrame:
        """Give some of the second largest group the next class, or raise all of its values."""
        is_hit = rows.group == self.rows.group.value_counts().index[1]
        if self.classes is None:
            shift = times * VALUE_SHIFT * self.rows.label.std()
            return rows.assign(answer=rows.answer + shift * is_hit)
        is_hit &= self.rng.random(len(rows)) < times * SPOILT_SHARE
        return rows.assign(answer=(rows.answer + is_hit) % len(self.classes))

    def audit(self, rows: pd.DataFrame) -> AuditResult:
        def model(frame: pd.DataFrame) -> np.ndarray:
            answers: np.ndarray = frame.answer.to_numpy()
            return np.eye(len(self.classes))[answers.astype(int)] if self.classes else answers

        settings = {
            "model": {"classes": self.classes} if self.classes else {"output": "value"},
            "traffic": {"features": ["answer"], "label": "label"},
            "policy": {"protected": ["group"]},
            "checks": {"only": ["disparity"]},
            "explain": {"rows": 0},
            "anchors": {"rows": 0},
            "summaries": {"prototypes": 0},
        }
        result = assess(model, rows, settings)
        assert not result.failures, result.failures
        return result


class Calendar:
    """Tracks the findings of weekly audits of one model."""

    def __init__(self) -> None:
        self.states: dict[str, FindingState] = {}
        self.until = START

    def pages(self, audits: Iterable[AuditResult]) -> list[int]:
        """Return the number of the week of each alert."""
        weeks = []
        for week, audit in enumerate(audits, 1):
            window = Window(since=self.until, until=self.until + timedelta(days=7))
            self.until += timedelta(days=7)
            model = audit.model.model_copy(update={"sha256": "0"})
            dated = audit.model_copy(update={"window": window, "model": model})
            for step in lifecycle.apply_audit(self.states, [dated], NOW, announce=True):
                self.states[step.tracked.id] = step.tracked
                weeks += [week] if step.alert else []
        return weeks

    def accept(self) -> None:
        acceptance = Acceptance(by="risk", why="Known.", until=NOW + timedelta(days=90))
        self.states = {
            id_: decisions.accept(tracked, acceptance, NOW).tracked
            for id_, tracked in self.states.items()
            if tracked.state != "resolved"
        }


def errors_differ(result: AuditResult) -> bool:
    return any("errors differ" in finding.title.lower() for finding in result.findings)


def measure(case: Case) -> Counter[str]:
    counts: Counter[str] = Counter()
    natural = case.audit(case.window())
    print(*(finding.summary for finding in natural.findings), sep="\n")
    counts["as it is"] = errors_differ(natural)
    for _ in range(SHUFFLED):
        counts["false"] += bool(case.audit(case.window(shuffled=True)).findings)
    for _ in range(PLANTED):
        counts["found"] += errors_differ(case.audit(case.spoilt(case.window(shuffled=True))))

    def week(times: int) -> AuditResult:
        return case.audit(case.spoilt(case.window(shuffled=True), times))

    calendar = Calendar()
    while not counts["told"] and counts["weeks to tell"] < ORDINARY_WEEKS:
        counts.update({"told": len(calendar.pages([week(1)])), "weeks to tell": 1})
    calendar.accept()
    counts["pages once accepted"] = len(calendar.pages(week(1) for _ in range(ORDINARY_WEEKS)))
    worse = calendar.pages(week(2) for _ in range(WORSE_WEEKS))
    counts["pages once doubled"], counts["in week"] = len(worse), min(worse, default=0)
    return counts


def main() -> None:
    results = {
        f"{table}, {attribute}" + " (unseen)" * TABLES[table].is_unseen: measure(
            Case.of(table, attribute)
        )
        for table, attribute in PAIRS
    }
    print(f"False of {SHUFFLED}, found of {PLANTED}, accepted for {ORDINARY_WEEKS} weeks:")
    print(pd.DataFrame(results).T.astype(int).to_string())


if __name__ == "__main__":
    main()
