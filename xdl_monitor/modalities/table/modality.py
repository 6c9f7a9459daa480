"""Tables as a kind of input."""

from xdl_monitor.data.sample import Floats, Inputs
from xdl_monitor.errors import InputError
from xdl_monitor.modalities.base import Modality
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.modalities.table.free_text import FreeText, free_text_columns
from xdl_monitor.modalities.table.limits import within_limits
from xdl_monitor.modalities.table.space import TableSpace
from xdl_monitor.modalities.table.with_text import TableWithTextSpace
from xdl_monitor.models.model import Model
from xdl_monitor.models.signature import InputFormat
from xdl_monitor.models.tensors.table import TableTensors
from xdl_monitor.perturbation.space import Space


class TableModality(Modality):
    """Rows of numbers, categories and perhaps free text. The table's width limits the work."""

    name = "table"
    input_format = InputFormat(TableTensors)
    special_settings = frozenset(
        {"policy.forbidden_patterns", "policy.fixed", "summaries.tree_depth"}
        | {"policy.known_later", "policy.known_in_time"}
    )

    def space(self, inputs: Inputs, model: Model, scores: Floats, plan: WorkPlan) -> Space:
        policy = self.settings.policy
        if text_columns := free_text_columns(inputs, model):
            watched_words = [subject for subject in self.history.watched if subject not in inputs]
            text = FreeText(inputs, text_columns, policy, watched_words)
            return TableWithTextSpace(inputs, model, scores, text)
        if policy.forbidden_patterns:
            raise InputError("policy.forbidden_patterns is for text, and no feature holds any.")
        return TableSpace(inputs, model, scores)

    def adjust_plan(self, plan: WorkPlan, space: Space) -> WorkPlan:
        assert isinstance(space, TableSpace)
        if isinstance(space, TableWithTextSpace):
            plan = plan.with_warnings(*space.empty_text_warnings())
        return within_limits(plan, space)
