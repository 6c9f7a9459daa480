"""Questions about a passage as a kind of input."""

from xdl_monitor.config import Settings
from xdl_monitor.data.sample import Floats, Inputs
from xdl_monitor.errors import InputError
from xdl_monitor.locations import AnyPath
from xdl_monitor.modalities.budget import BUDGET_SETTINGS, Workload
from xdl_monitor.modalities.plan import WorkPlan
from xdl_monitor.modalities.question.space import QuestionAnsweringSpace
from xdl_monitor.modalities.text.modality import TextModality
from xdl_monitor.models.backends.base import Backend
from xdl_monitor.models.backends.exported.hugging_face.backend import HuggingFaceBackend
from xdl_monitor.models.backends.onnx.span_model import SpanBackend
from xdl_monitor.models.model import Model
from xdl_monitor.models.signature import InputFormat
from xdl_monitor.models.tensors.text import text_tensor_builder
from xdl_monitor.perturbation.space import Space


class QuestionModality(TextModality):
    """A question and a passage for each row. The model answers with a span of the passage."""

    name = "question"
    input_format = InputFormat(
        text_tensor_builder,
        ("question", "context"),
        "the column of questions, and then that of passages",
    )
    special_settings = BUDGET_SETTINGS | {"model.tokenizer"}
    has_outcomes = False

    _min_texts = 2
    _trial_rows = 8
    _xgem_queries_per_attribute = 0
    _workload = Workload(
        explained_rows=100,
        perturbations=200,
        anchored_rows=0,
        draws_per_anchor=1000,
        max_conditions=8,
        min_check_queries_per_row=4,
        max_check_queries_per_row=13,
    )

    @classmethod
    def open_model(cls, path: AnyPath, settings: Settings) -> Backend:
        backend = HuggingFaceBackend if HuggingFaceBackend.accepts(path) else SpanBackend
        return backend(path, settings, cls.input_format)

    @classmethod
    def wrap_model(cls, model: object, settings: Settings) -> Backend:
        raise InputError(
            "A model that answers questions must be an ONNX file or a Hugging Face folder."
        )

    def space(self, inputs: Inputs, model: Model, scores: Floats, plan: WorkPlan) -> Space:
        return QuestionAnsweringSpace(inputs, model, scores, plan.query_limit)
