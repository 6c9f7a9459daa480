"""Words and numbers for one row's contributions, shared by every screen that shows them."""

from typing import NamedTuple

from xdl_dashboards.wording.formatting import signed_weight
from xdl_monitor.results import Attribution, Contribution, Counterfactual, RowExplanation
from xdl_monitor.results.wording import count, number, percent

_ERRORS_PER_MARGIN = 2


class Line(NamedTuple):
    """A contribution's label, its `length` from −1 to 1, and its size as text."""

    label: str
    length: float
    size: str


def title(row: Attribution) -> str:
    """Give a row's answer and its chance. If that is low, say why it is still the answer."""
    answer = f"Row {row.row}: the model predicts {_answer(row)}"
    if not isinstance(row.prediction, str) or row.has_only_labels:
        return f"{answer}."
    chance = f"{answer}. It puts the chance of that at {percent(row.score)}"
    if row.cut_off:
        return f"{chance}, and gives this answer from {percent(row.cut_off)} upwards."
    return f"{chance}, more than for any other answer." if row.score < 0.5 else f"{chance}."


def summary(attribution: Attribution) -> str:
    """Say where the contributions start from, what they add up to, and how sure they are."""
    assert attribution.base is not None
    base, score = attribution.base, attribution.score
    error = max((item.error for item in attribution.contributions), default=0)
    if isinstance(attribution.prediction, str):
        start = f"the chance of {_answer(attribution)} is {percent(base)}"
        end, unit = f", in percentage points, take it to {percent(score)}", 100
    else:
        start = f"the prediction is {number(base, 4)}"
        end, unit = f" take it to {number(score, 4)}", 1
    sureness = "They are exact."
    if error:
        sureness = f"Each is likely within {number(_ERRORS_PER_MARGIN * unit * error, 2)}."
    return f"For {attribution.compared_with}, {start}. These contributions{end}. {sureness}"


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
        return "No small set of changes was found that gives another answer."
    changes = (
        f"{change.feature} were removed"
        if change.after == "removed"
        else f"{change.feature} were {change.after} instead of {change.before}"
        for change in account.counterfactual.changes
    )
    answer = _answer(account.counterfactual)
    return f"If {', and '.join(changes)}, the model would predict {answer}."


def _answer(record: Attribution | Counterfactual) -> str:
    if isinstance(record.prediction, str):
        return record.label or record.prediction
    value = number(record.prediction, 4)
    return f"{record.label} = {value}" if record.label else value


def _label(item: Contribution, attribution: Attribution) -> str:
    if not attribution.has_columns:
        return str(item.value)
    return f"{item.feature} {'is' if item.value is None else '='} {item.shown_value}"
