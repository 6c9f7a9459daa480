"""What a model takes: its input columns, and how the traffic's content becomes its tensors."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from xdl_monitor.config import Settings
from xdl_monitor.data.sample import ColumnKind

if TYPE_CHECKING:
    from xdl_monitor.models.backends.onnx.graph import Graph
    from xdl_monitor.models.tensors.base import TensorBuilder, TensorSpec

POSITION_PREFIXES = ("Column_", "f", "")
"""What LightGBM, XGBoost and CatBoost put before a position, to name a column of an array."""
LOST_CHARACTER = "\N{REPLACEMENT CHARACTER}"
"""Stands in `InputSpec.possible_names` for each character that the model's file has lost."""


@dataclass(frozen=True)
class InputSpec:
    """One column that a model takes.

    Attributes
    ----------
    name
        The model's name for it. The columns of a matrix input have none.
    kind
        `"number"`, `"text"`, or `"any"` to let the traffic's own type decide.
    whole_range
        The lowest and highest value, if the input holds integers.
    repeats
        Whether it stands for as many columns as the traffic gives.
    is_read
        False for an input that the exporter kept although the model ignores it.
    matrix
        The name of the input of several columns that this one belongs to.
    categories
        The categories that the model lists for this very column.
    is_code
        Whether its numbers stand for categories, and have no order.
    possible_names
        Lists in the model, of which one may name this column's codes. The log shows which.
    is_verbatim
        Whether it is a category that the model knows by its exact text, and does not list.
    likely_columns
        If it repeats, the names of columns that the model seems to need.
    is_keyed
        If it repeats, whether the model finds each column by its name, in any order.
    takes_pairs
        Whether it is a text, and two columns can fill it as a pair.
    """

    name: str | None
    kind: ColumnKind
    whole_range: tuple[int, int] | None = None
    repeats: bool = False
    is_read: bool = True
    matrix: str | None = None
    categories: tuple[str, ...] = ()
    is_code: bool = False
    possible_names: tuple[tuple[str, ...], ...] = ()
    is_verbatim: bool = False
    likely_columns: tuple[str, ...] = ()
    is_keyed: bool = False
    takes_pairs: bool = False


ANY_COLUMNS = InputSpec(None, "any", repeats=True)
"""The input of a model that takes whichever columns the traffic has."""
CONTENT = InputSpec(None, "text")
"""The input of a model that takes one text, or one image."""
TEXT_OR_PAIR = InputSpec(None, "text", takes_pairs=True)
"""The input of a model that can be given either, as one with a tokenizer can."""


@dataclass(frozen=True)
class ImageShape:
    """The size of image that a model requires. A flat input only fixes the number of `values`."""

    height: int | None = None
    width: int | None = None
    channels: int | None = None
    values: int | None = None


@dataclass(frozen=True)
class Signature:
    """What a model's file says about its inputs and outputs.

    Attributes
    ----------
    inputs
        The columns that it takes, in order.
    categories
        The lists of categories that its encoders know, whichever columns they are for.
    image_shape
        The size of image that it requires, if any.
    outputs
        The names of its outputs that hold floating-point numbers.
    implied_settings
        The keys of `[model]` that a file beside the model decides.
    """

    inputs: tuple[InputSpec, ...]
    categories: Sequence[Sequence[str]] = ()
    image_shape: ImageShape = field(default_factory=ImageShape)
    outputs: tuple[str, ...] = ()
    implied_settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(spec.name for spec in self.inputs if spec.name)


def name_inputs(signature: Signature, names: Collection[str]) -> Signature:
    """Give a signature's inputs these names, if they have none and are as many."""
    specs = signature.inputs
    if len(specs) == 1 and specs[0].repeats:
        specs *= len(names)
    if signature.input_names or not names or len(names) != len(specs):
        return signature
    named = (
        replace(spec, name=name, repeats=False, matrix=None)
        for spec, name in zip(specs, names, strict=True)
    )
    return replace(signature, inputs=tuple(named))


@dataclass(frozen=True)
class InputFormat:
    """How one kind of input reaches a model. Each modality has one.

    Attributes
    ----------
    tensor_builder
        Makes the builder of a graph's input tensors.
    content_columns
        The usual names of the columns that hold the content, such as `("text",)`. A table has
        none, since the model's inputs name its columns.
    description
        What `traffic.features` must name, to complete an error message.
    may_be_pair
        Whether `traffic.features` may name two columns in place of one.
    """

    tensor_builder: Callable[["Graph", Sequence["TensorSpec"], Settings], "TensorBuilder"]
    content_columns: tuple[str, ...] = ()
    description: str = ""
    may_be_pair: bool = False

    @property
    def is_tabular(self) -> bool:
        return not self.content_columns
