"""Sentences that several checks use in their reasons and glossaries."""

from collections.abc import Sequence

from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.errors import listing
from xdl_monitor.models.outputs.spec import OutputSpec
from xdl_monitor.models.outputs.task import Regression, Task
from xdl_monitor.results import Measure
from xdl_monitor.results.wording import in_scale

_MAX_NAMED = 3

NO_BASELINE = (
    "There is no baseline yet: set reference.source to rows from when the model was approved, or "
    "audit a later window."
)
UNCHANGEABLE_INPUT = "The model has no answer when {} alone is changed."
FLIP_RATE_DEFINITION = (
    "The share of answers that change when the feature is taken away, or replaced by other "
    "values from the traffic. High means that the model relies on it."
)
TOO_FEW_ROWS = f"It needs samples of at least {MIN_ROWS} independent rows."


def describe_one_sided(output: OutputSpec) -> str:
    """Say why flip rates settle nothing, where nearly all rows get the same decision."""
    if output.has_only_labels:
        return "Almost every row gets the same label, so few could change. An input may be broken."
    return (
        "Almost no row is near the model's cut-off, so few decisions could change. An input may be "
        "broken. Or, if production uses another cut-off, set model.threshold."
    )


def describe_unsettled(measures: Sequence[Measure]) -> str:
    """Name the subjects of the inconclusive measures. The text is empty, or starts with a space."""
    names = dict.fromkeys(m.subject for m in measures if m.verdict == "inconclusive")
    return f" For {listing(names, _MAX_NAMED)}, it takes more rows to tell." if names else ""


def by_how_much(task: Task) -> str:
    """Say from what size a value counts as changed. The text is empty, or starts with a space."""
    if not isinstance(task, Regression):
        return ""
    return f" by more than {in_scale(task.least_change, task.least_change)}"


def name_of_answers(output: OutputSpec) -> str:
    return "decisions" if output.classes else "predictions"
