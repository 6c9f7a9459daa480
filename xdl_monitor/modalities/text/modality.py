"""Texts as a kind of input."""

from dataclasses import replace

import numpy as np

from xdl_monitor.data.sample import Column, Floats, Inputs, Mask, Sample, Unusable
from xdl_monitor.modalities.base import Modality
from xdl_monitor.modalities.budget import (
    BUDGET_SETTINGS,
    Workload,
    affordable_queries,
    attributes_searched,
    plan_within_budget,
)
from xdl_monitor.modalities.many_classes import with_room_for_classes
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.modalities.text.space import TextSpace
from xdl_monitor.models.model import Model, batches
from xdl_monitor.models.signature import InputFormat
from xdl_monitor.models.tensors.text import text_tensor_builder
from xdl_monitor.perturbation.space import Space
from xdl_monitor.traffic.spec import SourceSpec


class TextModality(Modality):
    """One text, or a pair of texts, for each row. The model's speed limits the work."""

    name = "text"
    input_format = InputFormat(
        text_tensor_builder,
        ("text",),
        "the column of texts, or the two of a pair",
        may_be_pair=True,
    )
    special_settings = BUDGET_SETTINGS | {"model.tokenizer", "policy.forbidden_patterns"}
    replay_advice = (
        "Check that model.max_tokens and the tokenizer are production's, and that model.path is "
        "the file in production."
    )

    _min_texts = 1
    _trial_rows = 64
    _xgem_queries_per_attribute = 15_000
    _workload = Workload(
        explained_rows=150,
        perturbations=1000,
        anchored_rows=50,
        draws_per_anchor=3000,
        max_conditions=8,
        min_check_queries_per_row=4,
        max_check_queries_per_row=13,
    )

    def screen(self, sample: Sample) -> Sample:
        """Drop the rows with too few texts. In the rest, a missing text becomes an empty one."""
        texts = np.sum([_has_text(column) for column in sample.features.values()], axis=0)
        sample = sample.without([Unusable(texts < self._min_texts, "the text is empty")])
        features = {name: _without_gaps(column) for name, column in sample.features.items()}
        return replace(sample, features=features)

    def plan(self, sample: Sample, spec: SourceSpec) -> WorkPlan:
        trial = batches(sample.features, self._trial_rows)[0]
        timed = self._like_queries(trial)
        queries = affordable_queries(self.backend, timed, self.settings, self.history)
        searches = attributes_searched(self.settings)
        workload = replace(self._workload, xgem_queries=searches * self._xgem_queries_per_attribute)
        workload = with_room_for_classes(workload, self.backend, trial, self.settings)
        plan = plan_within_budget(self.settings, workload, queries, len(sample))
        return replace(plan, xgem_limit=plan.query_limit // max(1, searches))

    def space(self, inputs: Inputs, model: Model, scores: Floats, plan: WorkPlan) -> Space:
        sections = self.settings.policy, plan.explain, plan.anchors
        return TextSpace(inputs, model, scores, plan.query_limit, *sections, self.history.watched)

    def _like_queries(self, texts: Inputs) -> Inputs:
        """Halve every second text, since about half of the queries are LIME's, and that short."""
        if self.settings.explain.hide_with != "nothing":
            return texts
        return {name: _every_second_halved(column) for name, column in texts.items()}


def _every_second_halved(column: Column) -> Column:
    texts = column.cells().copy()
    texts[1::2] = [text[: len(text) // 2 + 1] for text in texts[1::2]]
    return Column.of(texts)


def _has_text(column: Column) -> Mask:
    return np.array([bool(text and text.strip()) for text in column.cells()], bool)


def _without_gaps(column: Column) -> Column:
    if not column.is_missing[column.codes].any():
        return column
    return Column.of(np.array([text or "" for text in column.cells()], object))
