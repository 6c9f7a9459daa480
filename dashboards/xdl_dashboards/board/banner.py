"""Words a model's verdict for a given moment, since a verdict goes stale when audits stop."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from xdl_dashboards.board.cards import MARKS, Card
from xdl_dashboards.inventory.content import TONES, Verdict, rank, tally_verdicts
from xdl_dashboards.inventory.freshness import GRACE
from xdl_dashboards.wording import formatting
from xdl_monitor.results import Record

_MAX_PROBLEMS = 2
_MAX_COUNTED = 99


class Banner(Record):
    """A model's verdict. It is kept in the dashboard, so that it can be aged without the store.

    `title` is the verdict in words, and `problems` has a heading for each open fault, of which
    `critical` are critical. `due_at` is when the next audit is due, if that is known.
    """

    name: str
    verdict: Verdict
    title: str
    reasons: str
    problems: tuple[str, ...] = ()
    critical: int = 0
    due_at: datetime | None = None

    def is_stale(self, now: datetime) -> bool:
        return self.due_at is not None and now > self.due_at + GRACE

    def verdict_at(self, now: datetime) -> Verdict:
        return min(self.verdict, "overdue", key=rank) if self.is_stale(now) else self.verdict

    def place(self, now: datetime) -> int:
        """Return a number that is lower for a worse verdict, and then for more or graver faults."""
        faults = min(self.critical, _MAX_COUNTED), min(len(self.problems), _MAX_COUNTED)
        return 10_000 * (rank(self.verdict_at(now)) + 1) - 100 * faults[0] - faults[1]

    def heading(self, now: datetime, lead: str = "") -> str:
        tone = TONES[self.verdict_at(now)]
        title = self.title.upper() if tone == "critical" else self.title
        if self.is_stale(now):
            title = f"{title}, and STALE" if tone == "critical" else f"STALE (was: {title})"
        return f"{MARKS.get(tone, '')} {lead}{title}".lstrip()

    def deadline(self, now: datetime) -> str:
        if self.due_at is None:
            return "No next audit is known"
        lead = "An audit was due on" if self.is_stale(now) else "The next audit is due by"
        return f"{lead} {formatting.moment(self.due_at)}"

    def cards(self, now: datetime) -> list[Card]:
        """Return the first two cards of the model's own dashboard."""
        if self.due_at is None:
            text = "Nothing that has happened since the last audit is shown here."
        elif self.is_stale(now):
            text = "No newer audit has reached this page, so it is stale. “xdl status” says why."
        else:
            text = "If that time has passed, this page is stale, and its verdict may be wrong."
        return [
            Card("verdict", self.heading(now), self.reasons),
            Card("due", self.deadline(now), text),
        ]

    def entry(self, now: datetime) -> Card:
        """Return the model's card on the dashboard of all models."""
        told = [*self.problems[:_MAX_PROBLEMS]] or [self.reasons]
        if rest := self.problems[_MAX_PROBLEMS:]:
            told.append(f"And {len(rest)} more.")
        if self.due_at:
            told.append(f"{self.deadline(now)}.")
        title = self.heading(now, f"{self.name}: ")
        return Card(f"model:{self.name}", title, " ".join(told), "full")


def worst_first(banners: Iterable[Banner], now: datetime) -> list[Banner]:
    return sorted(banners, key=lambda banner: (banner.place(now), banner.name))


def fleet_cards(banners: Sequence[Banner], now: datetime) -> list[Card]:
    """Return the tally of the models' verdicts, and a card for each."""
    tally = tally_verdicts([banner.verdict_at(now) for banner in banners])
    text = (
        "The worst come first. A model whose next audit is overdue is stale. To open a model, "
        "click Home, which links to each in the same order."
    )
    return [Card("tally", f"Models: {tally}", text, "full"), *(b.entry(now) for b in banners)]
