"""Words and numbers for one row's contributions, shared by every screen that shows them."""

from typing import NamedTuple

from xdl_dashboards.formatting import signed_weight
from xdl_monitor.results import Attribution, Contribution, RowExplanation
from xdl_monitor.results.wording import count, number, percent


class Line(NamedTuple):
    """A contribution's label, its `length` from −1 to 1, and its size as text."""

    label: str
    length: float
    size: str


def title(row: Attribution) -> str:
    if not isinstance(row.prediction, str):
        return f"Row {row.row}: {number(row.prediction, 5)}"
    chance = "" if row.has_only_labels else f", {percent(row.score)} likely"
    cut_off = f" (its cut-off is {percent(row.cut_off)})" if row.cut_off else ""
    return f"Row {row.row}: {row.prediction}{chance}{cut_off}"


def summary(attribution: Attribution) -> str:
    """Say where the contributions start from, what they add up to, and how sure they are."""
    assert attribution.base is not None
    base, score = attribution.base, attribution.score
    error = max((item.error for item in attribution.contributions), default=0)
    if isinstance(attribution.prediction, str):
        start = f"The chance of {attribution.prediction} is {percent(base)}"
        end, unit = f", in points, take it to {percent(score)}", 100
    else:
        start = f"The value is {number(base, 4)}"
        end, unit = f" take it to {number(score, 4)}", 1
    sureness = "They are exact."
    if error:
        sureness = f"The largest standard error is {number(unit * error, 2)}."
    return f"{start} for {attribution.compared_with}. The contributions{end}. {sureness}"


def lines(attribution: Attribution, most: int) -> list[Line]:
    """Return the largest contributions, and one line for the sum of the rest."""
    unit = 100 if isinstance(attribution.prediction, str) else 1
    items = attribution.contributions
    shown = items if len(items) <= most + 1 else items[:most]
    sizes = [(_label(item, attribution), item.contribution) for item in shown]
    if rest := items[len(shown) :]:
        sizes.append((count(len(rest), "other"), sum(item.contribution for item in rest)))
    largest = max((abs(size) for _, size in sizes), default=0) or 1 / unit
    return [
        Line(label, size / largest, signed_weight(unit * size, unit * largest) if size else "0")
        for label, size in sizes
    ]


def what_if(account: RowExplanation) -> str:
    """Say which changes to the row would give another answer."""
    if account.counterfactual is None:
        return "No few changes give another answer."
    changes = (
        f"{change.feature} were removed"
        if change.after == "removed"
        else f"{change.feature} were {change.after} instead of {change.before}"
        for change in account.counterfactual.changes
    )
    answer = account.counterfactual.prediction
    shown = answer if isinstance(answer, str) else number(answer, 5)
    return f"If {', and '.join(changes)}, the model would answer {shown}."


def _label(item: Contribution, attribution: Attribution) -> str:
    if not attribution.has_columns:
        return str(item.value)
    return f"{item.feature} {'is' if item.value is None else '='} {item.shown_value}"
