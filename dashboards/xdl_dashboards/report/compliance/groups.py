"""The section on each protected group's answers and results."""

from collections.abc import Sequence
from itertools import groupby

from xdl_dashboards.report.blocks import BREAK, Block, Paragraph, Section, Span, Table, Text
from xdl_dashboards.report.compliance import cells
from xdl_dashboards.report.content import ModelFigures
from xdl_monitor.results.validation import GroupResults
from xdl_monitor.results.wording import count

_MAX_FIGURES = 5
_NOTE = (
    "Groups of fewer than 30 independent rows are left out, and so are rows whose group is not "
    "known. A dash means too few outcomes. Whether a gap matters is for the disparity check to say."
)
_NO_ATTRIBUTE = (
    "Fairness was not examined, as no attribute is named as protected (policy.protected). If an "
    "input is one, such as sex or race, the model's use of it was not examined either."
)


def section(models: Sequence[ModelFigures], protected: Sequence[str]) -> Section:
    blocks = cells.headed(models, [_groups(model, protected) for model in models])
    return Section("groups", "Results by group", blocks)


def _groups(model: ModelFigures, protected: Sequence[str]) -> list[Block]:
    if model.recorded is None:
        return []
    if not protected:
        return [Paragraph(_NO_ATTRIBUTE)]
    if not (groups := model.recorded.groups):
        return [Paragraph("None can be stated: no group has 30 independent rows.")]
    lead = f"The model's answers are of the rows sampled from {model.window}. "
    if any(group.performance for group in groups):
        lead += f"The other figures are of the rows with outcomes from {model.outcome_window}."
    else:
        lead += "No figure that needs outcomes can be stated."
    blocks: list[Block] = [Paragraph(lead)]
    for attribute, members in groupby(groups, lambda group: group.attribute):
        blocks += _tables(attribute, list(members), model)
    return [*blocks, Paragraph(_NOTE, "quiet")]


def _figures_to_show(model: ModelFigures) -> list[cells.Key]:
    if name := cells.main_class(model.info.classes):
        recalls = (("recall", each) for each in model.info.classes)
        return [("decision_share", name), ("outcome_share", name), ("auc", None), *recalls]
    if model.info.classes:
        shares = (("decision_share", each) for each in model.info.classes)
        return [*shares, ("accuracy", None), ("auc", None), ("brier_score", None)]
    names = "mean_prediction", "mean_outcome", "mean_error", "mean_absolute_error", "r_squared"
    return [(name, None) for name in names]


def _tables(attribute: str, groups: list[GroupResults], model: ModelFigures) -> list[Table]:
    """Return a row for each group, in one table or else in one of answers and one of results."""
    figures = [
        cells.by_key([*group.answers, *(group.performance.measures if group.performance else ())])
        for group in groups
    ]
    keys = [key for key in _figures_to_show(model) if any(key in own for own in figures)]
    chunks = (
        [keys] if len(keys) <= _MAX_FIGURES else [list(k) for _, k in groupby(keys, _is_answer)]
    )
    return [
        Table(
            [attribute, *(cells.label(key, model) for key in chunk)],
            [
                [_name(group), *(cells.cell(own.get(key)) for key in chunk)]
                for group, own in zip(groups, figures, strict=True)
            ],
        )
        for chunk in chunks
    ]


def _is_answer(key: cells.Key) -> bool:
    return key[0] == "decision_share"


def _name(group: GroupResults) -> Text:
    known = f", {count(group.performance.rows, 'outcome')}" if group.performance else ""
    return [Span(group.group, "bold"), BREAK, Span(count(group.rows, "row") + known, "quiet")]
