"""Tables as a kind of input."""

from xdl_monitor.data.sample import Floats, Inputs, Sample
from xdl_monitor.errors import InputError
from xdl_monitor.modalities.base import Modality
from xdl_monitor.modalities.budget import affordable_queries
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.modalities.table.budget import plan_for_endpoint
from xdl_monitor.modalities.table.free_text import FreeText, free_text_columns
from xdl_monitor.modalities.table.limits import within_limits
from xdl_monitor.modalities.table.space import TableSpace
from xdl_monitor.modalities.table.with_text import TableWithTextSpace
from xdl_monitor.models.model import Model, batches
from xdl_monitor.models.signature import InputFormat
from xdl_monitor.models.tensors.table import TableTensors
from xdl_monitor.perturbation.space import Space
from xdl_monitor.traffic.spec import SourceSpec

_TRIAL_ROWS = 500
_MAX_CLASSES = 2000


class TableModality(Modality):
    """Rows of numbers, categories and perhaps free text. The table's width limits the work."""

    name = "table"
    input_format = InputFormat(TableTensors)
    special_settings = frozenset(
        {"policy.forbidden_patterns", "policy.fixed", "summaries.tree_depth"}
        | {"policy.known_later", "policy.known_in_time"}
    )

    def plan(self, sample: Sample, spec: SourceSpec) -> WorkPlan:
        if not self.settings.model.url:
            return super().plan(sample, spec)
        trial = batches(sample.features, _TRIAL_ROWS)[0]
        queries = affordable_queries(self.backend, trial, self.settings, self.history)
        return plan_for_endpoint(self.settings, sample, queries)

    def space(self, inputs: Inputs, model: Model, scores: Floats, plan: WorkPlan) -> Space:
        if (classes := scores.shape[1]) > _MAX_CLASSES:
            raise InputError(
                f"The model has {classes:,} classes, and the limit for a table is "
                f"{_MAX_CLASSES:,}. Audit a model that merges the rare ones into one."
            )
        policy = self.settings.policy
        cap = plan.query_limit if self.settings.model.url else None
        if text_columns := free_text_columns(inputs, model):
            watched_words = [subject for subject in self.history.watched if subject not in inputs]
            text = FreeText(inputs, text_columns, policy, watched_words)
            return TableWithTextSpace(inputs, model, scores, text, cap)
        if policy.forbidden_patterns:
            raise InputError("policy.forbidden_patterns is for text, and no feature holds any.")
        return TableSpace(inputs, model, scores, cap=cap)

    def adjust_plan(self, plan: WorkPlan, space: Space) -> WorkPlan:
        assert isinstance(space, TableSpace)
        if isinstance(space, TableWithTextSpace):
            plan = plan.with_warnings(*space.empty_text_warnings())
        return within_limits(plan, space)
